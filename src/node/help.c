#include "node/help.h"

#include "config/named_layouts.h"
#include "config/settings.h"

static const char USAGE[] =
    "Usage: batond [-c FILE] [--thread-config LAYOUT] [--port N] [--data-dir DIR] [--set Key=Value]...\n"
    "       batond ... --check [--json] [--cpus N | --topology SOCKETSxCORESxTHREADS]\n"
    "       batond ... --verify | --restore FILE\n"
    "\n"
    "Runs a baton data node, until SIGTERM or SIGINT. It needs no arguments. The node keeps its data in\n"
    "memory, and serves Redis's protocol, its own and HTTP on one port. On disk it keeps a log of changes\n"
    "(redo), and a copy of all rows (a checkpoint).\n"
    "\n"
    "Options, which override the settings file:\n"
    "  -c, --config FILE           settings in libconfig's syntax, or NDB's config.ini if named *.ini\n"
    "      --node-id N             the [ndbd] section of a config.ini to use; by default the first\n"
    "      --thread-config LAYOUT  the threads to run: a layout from below, or a ThreadConfig string\n"
    "      --port N                the port for all protocols; 0 picks a free one\n"
    "      --data-dir DIR          the directory for the node's data (DataDir)\n"
    "      --set Key=Value         any setting from the list below; may be repeated\n"
    "      --check                 start nothing; print the settings and threads that would be in force\n"
    "      --json                  with --check: print JSON\n"
    "      --cpus N                with --check: plan for a machine with CPUs 0 to N-1\n"
    "      --topology SxCxT        the same for S sockets, each of C cores with T threads, as in 2x16x2\n"
    "      --verify                check the files in DataDir for damage, and exit\n"
    "      --restore FILE          fill an empty DataDir from a backup (- is standard input), and exit\n"
    "      --leave-cluster         start a former member of a node group as a node on its own\n"
    "  -h, --help                  print this help\n"
    "      --version               print the version\n";

static const char STAGES[] =
    "A request passes through stages: recv reads it, tc routes it, ldm runs it on the rows, and send\n"
    "writes the reply. A query stage can run reads in place of an ldm. A layout puts the stages on\n"
    "threads; below, + joins those that share one.\n";

static const char EXAMPLES[] =
    "Examples:\n"
    "  batond\n"
    "  batond --thread-config three-stage --set Durability=none\n"
    "  batond --thread-config 'recv={cpubind=0},tc={cpubind=1},ldm={count=2,cpubind=2-3}' --check --cpus 8\n"
    "  batond -c node.conf --set DataMemory=4G --port 7187\n"
    "  batond --data-dir restored --restore nightly.backup\n"
    "\n"
    "Exit status: 0 success, 2 a wrong call or configuration, 3 any other failure.\n";

void help_print(FILE *output)
{
    fprintf(output, "%s\n%s\nLayouts, and their threads:\n", USAGE, STAGES);
    for (size_t i = 0; i < NAMED_LAYOUT_COUNT; i++)
        fprintf(output, "  %-12s %s\n", NAMED_LAYOUTS[i].name, NAMED_LAYOUTS[i].threads);

    fputs("\nSettings, and their defaults (names match in any case; sizes take K, M, G or T):\n", output);
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++)
        fprintf(output, "  %-35s %-13s %s\n", setting->name, setting->default_text, setting->help);
    fprintf(output, "\n%s", EXAMPLES);
}
