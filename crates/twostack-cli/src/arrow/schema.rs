//! The types in which a Parquet file is read, where the library's own choice would lose something.

use std::fs::File;
use std::sync::Arc;

use arrow_array::Array;
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::{ANNOTATION, nanos};

pub type Failure = Box<dyn std::error::Error>;

pub fn load(file: &File) -> Result<ArrowReaderMetadata, Failure> {
    let mut found = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let root = found.parquet_schema().root_schema_ptr();
    let annotations: Vec<_> = root.get_fields().iter().map(annotation).collect();
    // The library drops an interval's months, so intervals are read as their bytes.
    if annotations.contains(&Some("interval")) {
        let plain = |(field, annotation): (&TypePtr, &Option<&str>)| match annotation {
            Some("interval") => {
                Type::primitive_type_builder(field.name(), field.get_physical_type())
                    .with_length(12)
                    .with_repetition(field.get_basic_info().repetition())
                    .build()
                    .map(Arc::new)
            }
            _ => Ok(field.clone()),
        };
        let fields = root.get_fields().iter().zip(&annotations).map(plain);
        let root = Type::group_type_builder(root.name())
            .with_fields(fields.collect::<parquet::errors::Result<_>>()?);
        let schema = SchemaDescriptor::new(root.build()?.into());
        let options = ArrowReaderOptions::new().with_parquet_schema(schema.into());
        found = ArrowReaderMetadata::load(file, options)?;
    }
    let leaves = found.parquet_schema().columns();
    let is_int96: Vec<bool> =
        leaves.iter().map(|it| it.physical_type() == Physical::INT96).collect();
    let hints = written_schema(&found);
    let with_types = |in_micros: &[bool]| {
        let mut in_micros = in_micros.iter().copied();
        let fields = found.schema().fields().iter().enumerate().map(|(index, field)| {
            let hint = hints.as_ref().and_then(|hints| hints.fields().get(index));
            let mut field = adjust(field, hint.map(|it| it.data_type()), &mut in_micros);
            if let Some(annotation) = annotations.get(index).copied().flatten() {
                field.metadata_mut().insert(ANNOTATION, annotation);
            }
            field
        });
        let schema = Schema::new(fields.collect::<Vec<_>>());
        let schema = schema.with_metadata(found.schema().metadata().clone());
        if schema == **found.schema() {
            return Ok(found.clone());
        }
        let options = ArrowReaderOptions::new().with_schema(schema.into());
        ArrowReaderMetadata::try_new(found.metadata().clone(), options)
    };
    // An INT96 time has nanoseconds and any year, and no type of Arrow has both.
    let mut in_micros = is_int96.clone();
    if is_int96.contains(&true) {
        let coarse = with_types(&is_int96)?;
        for leaf in (0..is_int96.len()).filter(|&leaf| is_int96[leaf]) {
            in_micros[leaf] = has_far_times(file, &coarse, leaf)?;
        }
    }
    Ok(with_types(&in_micros)?)
}

/// The name of a column's Parquet type, if Arrow's types do not show it.
fn annotation(column: &TypePtr) -> Option<&'static str> {
    let info = column.get_basic_info();
    let is_single =
        info.has_repetition() && info.repetition() != parquet::basic::Repetition::REPEATED;
    match (info.logical_type_ref(), info.converted_type()) {
        _ if !column.is_primitive() || !is_single => None,
        (Some(LogicalType::Uuid), _) => Some("uuid"),
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Some("json"),
        (_, ConvertedType::INTERVAL) => Some("interval"),
        _ => None,
    }
}

/// The Arrow schema that the file's writer had, if it left one.
fn written_schema(found: &ArrowReaderMetadata) -> Option<Schema> {
    let pairs = found.metadata().file_metadata().key_value_metadata()?;
    let text = pairs.iter().find(|pair| pair.key == ARROW_SCHEMA_META_KEY)?.value.as_ref()?;
    arrow_ipc::convert::try_schema_from_ipc_buffer(&BASE64_STANDARD.decode(text).ok()?).ok()
}

/// Gives timestamps the zone that they had as `hint`, which the library drops where the writer had
/// to change the unit. `in_micros` says of each leaf whether its nanoseconds are to be dropped.
fn adjust(
    field: &Field,
    hint: Option<&DataType>,
    in_micros: &mut dyn Iterator<Item = bool>,
) -> Field {
    let hints = hint.map(children).unwrap_or_default();
    let mut child = |index: usize, field: &FieldRef| {
        Arc::new(adjust(field, hints.get(index).map(|hint| hint.data_type()), in_micros))
    };
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(child(0, item)),
        DataType::LargeList(item) => DataType::LargeList(child(0, item)),
        DataType::ListView(item) => DataType::ListView(child(0, item)),
        DataType::LargeListView(item) => DataType::LargeListView(child(0, item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(child(0, item), *size),
        DataType::Map(entries, sorted) => DataType::Map(child(0, entries), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().enumerate().map(|(at, it)| child(at, it)).collect())
        }
        leaf => match (in_micros.next(), leaf, hint) {
            (Some(true), DataType::Timestamp(TimeUnit::Nanosecond, zone), _) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (
                _,
                DataType::Timestamp(unit, Some(_)),
                Some(DataType::Timestamp(_, zone @ Some(_))),
            ) => DataType::Timestamp(*unit, zone.clone()),
            _ => leaf.clone(),
        },
    };
    field.clone().with_data_type(data_type)
}

fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => std::slice::from_ref(item),
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

/// Whether a leaf has a time that 64 bits of nanoseconds cannot hold.
fn has_far_times(file: &File, types: &ArrowReaderMetadata, leaf: usize) -> Result<bool, Failure> {
    let schema = types.parquet_schema();
    let root = schema.get_column_root_idx(leaf);
    let reader =
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, types.clone());
    for table in reader.with_projection(ProjectionMask::roots(schema, [root])).build()? {
        if is_far(table?.column(0)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_far(array: &dyn Array) -> bool {
    match array.data_type() {
        DataType::Timestamp(..) => (0..array.len())
            .filter_map(|row| nanos(array, row))
            .any(|it| i64::try_from(it).is_err()),
        nested if !children(nested).is_empty() => array
            .to_data()
            .child_data()
            .iter()
            .any(|it| is_far(&arrow_array::make_array(it.clone()))),
        _ => false,
    }
}
