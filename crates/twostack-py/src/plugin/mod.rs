//! The Polars expression plug-in: version 0.1 of its C interface, over Arrow's.
//!
//! Polars loads this library, asks for the version, and refuses a major version that is not its
//! own. It then calls one function for the type of the result and one for the result. Either
//! reports a failure by leaving its output empty. Nothing here touches the interpreter.

#![allow(unsafe_code)]

mod call;

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use arrow_array::ArrayRef;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::{DataType, Field};
use twostack::ErrorKind;

use crate::arrow::Source;
use crate::column::{self, import};
use crate::error::Fault;

/// A column as it crosses the interface. The receiver moves each array out, and then calls
/// `release`, which frees everything else.
#[repr(C)]
struct Series {
    field: *mut FFI_ArrowSchema,
    arrays: *mut *mut FFI_ArrowArray,
    len: usize,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

/// What a [`Series`] of ours points into.
struct Exported {
    field: FFI_ArrowSchema,
    /// The receiver copies the array out without marking it as released.
    array: std::mem::ManuallyDrop<FFI_ArrowArray>,
    pointer: *mut FFI_ArrowArray,
}

/// An input that is ours: dropping it releases all of it.
struct Input {
    series: Series,
    chunks: Vec<FFI_ArrowArray>,
}

impl Input {
    /// # Safety
    /// `series` must be an export of Polars that nothing else will use or release.
    unsafe fn take(series: *const Series) -> Self {
        // SAFETY: an export points to `len` arrays, which are the receiver's to move out.
        unsafe {
            let series = series.read();
            let chunks = (0..series.len).map(|chunk| series.arrays.add(chunk).read().read());
            Self { chunks: chunks.collect(), series }
        }
    }

    fn field(&self) -> &FFI_ArrowSchema {
        // SAFETY: the field lives until the series is released, which is when `self` is dropped.
        unsafe { &*self.series.field }
    }

    fn source(&mut self) -> Result<Source, Fault> {
        let data_type = data_type(self.field())?;
        let chunks = self.chunks.drain(..).map(|chunk| import(chunk, &data_type));
        Source::new(&data_type, &chunks.collect::<Result<Vec<_>, _>>()?)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let Some(release) = self.series.release {
            // SAFETY: this is the series' own callback, and the only call of it.
            unsafe { release(&raw mut self.series) }
        }
    }
}

fn data_type(field: &FFI_ArrowSchema) -> Result<DataType, Fault> {
    match column::data_type(field)? {
        // Polars uses this type only for the addresses of Python objects.
        DataType::FixedSizeBinary(_) => {
            let message = "a column of type Object is not supported in an expression; cast it";
            Err(Fault(ErrorKind::Type, message.to_owned()))
        }
        data_type => Ok(data_type),
    }
}

/// The field of a result, which Polars names after the first input.
fn result_field(
    first: Option<&FFI_ArrowSchema>,
    result: &ArrayRef,
) -> Result<FFI_ArrowSchema, Fault> {
    let name = first.and_then(FFI_ArrowSchema::name).unwrap_or_default();
    Ok(Field::new(name, result.data_type().clone(), true).try_into()?)
}

fn export(field: FFI_ArrowSchema, result: &ArrayRef) -> Series {
    unsafe extern "C" fn release(series: *mut Series) {
        // SAFETY: Polars calls this once, on a series that `export` made from this box.
        unsafe {
            drop(Box::from_raw((*series).private_data.cast::<Exported>()));
            (*series).release = None;
        }
    }
    let array = std::mem::ManuallyDrop::new(FFI_ArrowArray::new(&result.to_data()));
    let owner = Box::into_raw(Box::new(Exported { field, array, pointer: ptr::null_mut() }));
    // SAFETY: `owner` is the live box just made, and `ManuallyDrop` has the layout of its content.
    unsafe {
        (*owner).pointer = (&raw mut (*owner).array).cast();
        Series {
            field: &raw mut (*owner).field,
            arrays: &raw mut (*owner).pointer,
            len: 1,
            release: Some(release),
            private_data: owner.cast(),
        }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs `work`, and keeps its error or its panic as the message that Polars will ask for.
fn guarded(work: impl FnOnce() -> Result<(), Fault>) {
    let message = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(Fault(_, message))) => message.replace('\0', "\\0"),
        Err(_) => "twostack panicked, which is a bug; see standard error".to_owned(),
    };
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
}

/// The major version is in the high half, and the minor one in the low half.
#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_version() -> u32 {
    1
}

/// The text is valid until this thread's next failure.
#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_last_error_message() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The type of the result, found by computing it on no rows.
///
/// # Safety
/// `fields` and `kwargs` must point to as many items as their lengths say, and `output` to an empty
/// schema.
#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_plugin_field_rolling(
    fields: *const FFI_ArrowSchema,
    len: usize,
    output: *mut FFI_ArrowSchema,
    kwargs: *const u8,
    kwargs_len: usize,
) {
    guarded(|| {
        // SAFETY: the caller's promise. Both are only borrowed.
        let (fields, kwargs) = unsafe {
            (slice::from_raw_parts(fields, len), slice::from_raw_parts(kwargs, kwargs_len))
        };
        let sources = fields.iter().map(|field| Source::new(&data_type(field)?, &[]));
        let result = call::run(kwargs, &sources.collect::<Result<Vec<_>, Fault>>()?)?;
        let field = result_field(fields.first(), &result)?;
        // SAFETY: the caller's promise. An empty schema needs no release.
        unsafe { output.write(field) };
        Ok(())
    });
}

/// The result, for a whole column or for one group of it.
///
/// # Safety
/// `inputs` and `kwargs` must point to as many items as their lengths say, and `output` to an empty
/// series. The inputs become the callee's, even if it fails.
#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_plugin_rolling(
    inputs: *const Series,
    len: usize,
    kwargs: *const u8,
    kwargs_len: usize,
    output: *mut Series,
    _context: *const c_void,
) {
    guarded(|| {
        // SAFETY: the caller's promise. Each input is taken once, before anything can fail.
        let (mut inputs, kwargs) = unsafe {
            let inputs: Vec<_> = (0..len).map(|index| Input::take(inputs.add(index))).collect();
            (inputs, slice::from_raw_parts(kwargs, kwargs_len))
        };
        let sources = inputs.iter_mut().map(Input::source).collect::<Result<Vec<_>, _>>()?;
        let result = call::run(kwargs, &sources)?;
        let series = export(result_field(inputs.first().map(Input::field), &result)?, &result);
        // SAFETY: the caller's promise. An empty series needs no release.
        unsafe { output.write(series) };
        Ok(())
    });
}
