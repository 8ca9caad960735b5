fn main() -> std::process::ExitCode {
    topo_order_cli::main()
}
