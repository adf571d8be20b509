//! The commands in the recipes write what the page shows.

use std::path::Path;
use std::process::Command;

#[test]
fn each_command_writes_what_the_page_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = std::fs::read_to_string(root.join("docs/recipes.md")).unwrap().replace("\\\n", "");
    let blocks: Vec<_> = page.split("```console\n$ ").skip(1).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let (line, expected) = block.split("```").next().unwrap().split_once('\n').unwrap();
        let script = format!("twostack() {{ \"$0\" \"$@\"; }}; {line}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_twostack")]).current_dir(&root);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{line}");
    }
}
