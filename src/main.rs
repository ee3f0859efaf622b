fn main() -> std::process::ExitCode {
    spanknsave::cli::main()
}
