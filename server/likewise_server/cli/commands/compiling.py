"""`likewise compile`."""

from likewise_server.cli.terminal.output import progress, say


def compile_kernels() -> None:
    """Compile the kernels now, so that the first start is quick.  Needs no server."""
    from likewise_server.files.formats import kernels
    from likewise_server.service.admin.warmup import warm_up

    with progress("Compiling"):
        warm_up()
        kernels.warm_up()
    say("The kernels are compiled.")
