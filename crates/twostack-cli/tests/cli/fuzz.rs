//! Seeded damage to inputs and flags: the command may refuse, but never crashes or writes nonsense.

use crate::support::{Folder, Ran};

const TABLE: &str = "Title\nt;k;x\n13.03.2025 10:00;\"a\"\"\n\";1.200,5\n13.03.2025 10:01;é;NA\n";
const JSON: &str =
    "{\"t\":1741860000,\"k\":\"a\\n\",\"x\":1}\n{\"t\":1741860001,\"k\":[{}],\"x\":\"2\"}\n";

fn damage(rng: &mut fastrand::Rng, bytes: &[u8], alphabet: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let (at, byte) = (rng.usize(..bytes.len()), *rng.choice(alphabet).unwrap());
        match rng.u8(..3) {
            0 => bytes[at] = byte,
            1 => bytes.insert(at, byte),
            _ => drop(bytes.remove(at)),
        }
    }
    bytes
}

#[track_caller]
fn assert_orderly(ran: &Ran, case: &[u8]) {
    let told = ran.status == Some(0) || matches!(ran.status, Some(1 | 2)) && !ran.err.is_empty();
    assert!(told && !ran.err.contains("panicked"), "{}: {ran:?}", case.escape_ascii());
}

#[test]
fn damaged_text_gives_valid_output_or_a_message() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(6));
    for sample in [TABLE, JSON].repeat(120) {
        let input = damage(&mut rng, sample.as_bytes(), b"\"\",;\t\n\r {}[]\\:.-e09\0\xff\xc3");
        let ran = folder
            .write("in", &input)
            .run("in -t t -w 1h --by k -a sum:x --to jsonl --on-error skip");
        assert_orderly(&ran, &input);
        for line in ran.out.lines() {
            let parsed = serde_json::from_str::<serde::de::IgnoredAny>(line);
            assert!(parsed.is_ok() && line.contains("\"x_sum\":"), "{}", input.escape_ascii());
        }
    }
}

#[test]
fn damaged_parquet_gives_a_message() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(7));
    folder.pipe("-t t -w 1h -a sum:x -o good.parquet", TABLE).ok();
    let good = std::fs::read(folder.path("good.parquet")).unwrap();
    for _ in 0..80 {
        let mut input = good.clone();
        input[rng.usize(..good.len())] = rng.u8(..);
        assert_orderly(&folder.write("in", &input).run("in -w 1 -a max:x --to csv"), &input);
    }
}

#[test]
fn damaged_flags_give_a_message() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(8));
    folder.write("in", TABLE);
    for _ in 0..100 {
        let mut flags =
            ["--agg=s=std(ddof=0):x".to_owned(), "--where=s>=1~or~`k`!='é'~and~x<2".to_owned()];
        let flag = &mut flags[rng.usize(..2)];
        let value = flag.split_off(flag.find('=').unwrap() + 1);
        *flag += &String::from_utf8_lossy(&damage(&mut rng, value.as_bytes(), b"=:,()'`\"<>~!1"));
        let line = format!("in -w 2 {}", flags.join(" "));
        assert_orderly(&folder.run(&line), line.as_bytes());
    }
}
