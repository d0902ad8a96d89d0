fn main() -> std::process::ExitCode {
    ctask::cli::main()
}
