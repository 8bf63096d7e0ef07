/* `baton watch` */
#include "common/cli.h"
#include "subcommands.h"

int watch_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return cli_fail(EXIT_FAILED, "the node has no change events yet");
}
