/// With glibc's allocator, a third of a small request's time went on sorting freed memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    spanknsave::cli::main()
}
