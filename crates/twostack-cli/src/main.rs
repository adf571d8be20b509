fn main() -> std::process::ExitCode {
    twostack_cli::run(std::env::args_os()).into()
}
