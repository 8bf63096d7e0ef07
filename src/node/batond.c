#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/process.h"
#include "base/text.h"
#include "node/check.h"
#include "node/node.h"
#include "node/offline.h"
#include "node/options.h"
#include "node/process_signals.h"

enum { EXIT_DONE = 0, EXIT_WRONG_CALL = 2, EXIT_FAILED = 3 };

static bool act(struct options *options, struct failure *failure)
{
    const struct config *config = &options->config;
    if (options->action != ACTION_RUN)
        process_signals_release_early();
    switch (options->action) {
    case ACTION_RUN:
        log_set_level(config->settings.log_level);
        notices_log(&config->notices);
        return node_run(options, failure);
    case ACTION_CHECK:
        check_print(config, options->wants_json, stdout);
        return true;
    case ACTION_VERIFY:
        return offline_verify(config->settings.data_dir, failure);
    case ACTION_RESTORE:
        return offline_restore(options->restore_file, config->settings.data_dir, failure);
    default:
        return true;
    }
}

/* A node serves whether or not anybody reads its ready line. */
static bool has_written_output(const struct options *options, struct failure *failure)
{
    return options->action == ACTION_RUN || (fflush(stdout) == 0 && !ferror(stdout)) ||
           failure_set(failure, "can't write the output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    process_signals_hold_early();
    process_guard_standard_streams();
    struct options options;
    struct failure failure;
    int status = EXIT_WRONG_CALL;
    if (options_parse(&options, argc, argv, &failure)) {
        status = act(&options, &failure) && has_written_output(&options, &failure) ? EXIT_DONE : EXIT_FAILED;
        options_free(&options);
    }
    if (status != EXIT_DONE) {
        char *message = text_printable(failure.message);
        fprintf(stderr, "batond: %s\n", message);
        free(message);
    }
    return status;
}
