"""`likewise compile`."""

from likewise_server.cli.terminal.output import progress, say


def compile_kernels() -> None:
    """Compile the kernels now, so that the first start is quick.  Needs no server."""
    from likewise_server.service.admin.warming import compile_now
    from likewise_server.service.admin.warmup import warm_up_search, warm_up_the_rest

    with progress("Compiling"):
        for step in (warm_up_search, warm_up_the_rest):
            compile_now(step)
    say("The kernels are compiled.")
