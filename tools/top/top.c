/* baton top: the pipeline, live. */
#include "base/process.h"
#include "common/glossary.h"
#include "subcommands.h"
#include "top/screen.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { NODE, STOP_SIGNALS, KEYBOARD, SOURCE_COUNT };

struct session {
    struct sampler sampler;
    uint64_t readings_max; /* 0: no end */
    struct pollfd sources[SOURCE_COUNT];
};

/* As a descriptor, so that the terminal is put back in the ordinary way. */
static int catch_stop_signals(bool has_screen)
{
    sigset_t signals = process_interruptions();
    if (has_screen)
        sigaddset(&signals, SIGQUIT);
    int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
    if (descriptor >= 0)
        sigprocmask(SIG_BLOCK, &signals, NULL);
    return descriptor;
}

/* False when it is time to end. A resize interrupts the wait. */
static bool wait_for_news(struct session *session, int timeout_ms)
{
    if (session->readings_max && session->sampler.readings >= session->readings_max)
        return false;
    if (poll(session->sources, SOURCE_COUNT, timeout_ms) <= 0)
        return true;
    return !session->sources[STOP_SIGNALS].revents && !(session->sources[KEYBOARD].revents & ~POLLIN);
}

static int show_screen(struct session *session)
{
    struct screen screen;
    if (!screen_open(&screen))
        return cli_fail(EXIT_WRONG_CALL, "this terminal's type is unknown; try TERM=xterm, or --json");
    session->sources[KEYBOARD] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    int timeout_ms = 0;
    while (wait_for_news(session, timeout_ms) && screen_take_keys(&screen)) {
        timeout_ms = sampler_step(&session->sampler, &session->sources[NODE]);
        screen_draw(&screen, &session->sampler);
    }
    screen_close(&screen);
    return EXIT_OK;
}

static int stream_json(struct session *session)
{
    const struct sampler *sampler = &session->sampler;
    int timeout_ms = 0;
    while (wait_for_news(session, timeout_ms) && !ferror(stdout)) {
        uint64_t readings = sampler->readings;
        bool was_in_trouble = *sampler->trouble.message;
        timeout_ms = sampler_step(&session->sampler, &session->sources[NODE]);
        if (*sampler->trouble.message && !was_in_trouble)
            cli_notice("%s; waiting", sampler->trouble.message);
        if (sampler->readings > readings && sampler->activity) {
            json_dumpf(sampler->activity, stdout, JSON_COMPACT | JSON_REAL_PRECISION(8));
            putchar('\n');
            fflush(stdout);
        }
    }
    return EXIT_OK;
}

int top_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    double interval_seconds = 1;
    int64_t count = 0;
    const struct flag flags[] = {
        {"interval", "SECONDS", "the time between two readings (1)", .number = &interval_seconds, .min = 0.01,
         .max = 3600},
        {"count", "N", "end after this many readings", .integer = &count, .min = 1, .max = 1e15},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "top",
        .description = "Shows live how busy each of a node's threads is, and each block on it. It waits out "
                       "a restart of the\n"
                       "node. With --json, it prints a line for each reading instead.\n"
                       "Keys: q quits, b hides or shows the blocks, and the arrows scroll.\n"
                       "\n"
                       "The columns:\n"
                       "  WORK        the share of the time spent working\n"
                       "  SPIN        the share spent awake, looking for work\n"
                       "  SIGNALS/S   messages from other blocks that were handled, each second\n"
                       "  BATCH       how many of them were handled in one go, on average\n"
                       "  QUEUE       how many were waiting\n"
                       "  WAKEUPS/S   how often the thread was woken from sleep, each second\n"
                       "  DELAY       the share of the time spent ready to run, but waiting for a CPU\n"
                       "\n" GLOSSARY_SUMMARY "\n" GLOSSARY_LAYOUT GLOSSARY_OTHER_BLOCKS,
        .examples = "baton top\n"
                    "baton top --json --interval 5 --count 12 > minute.jsonl\n",
        .flags = flags,
    };
    cli_parse(&usage, argc, argv);
    if (!target.json && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        return cli_fail(EXIT_WRONG_CALL, "top needs a terminal; use `baton top --json` or `baton stats`");

    struct session session = {.readings_max = (uint64_t)count,
                              .sources = {{.fd = -1}, {.fd = -1}, {.fd = -1}}};
    int exit_status = sampler_open(&session.sampler, &target, interval_seconds);
    if (exit_status != EXIT_OK)
        return exit_status;
    session.sources[STOP_SIGNALS] = (struct pollfd){.fd = catch_stop_signals(!target.json), .events = POLLIN};
    exit_status = target.json ? stream_json(&session) : show_screen(&session);
    sampler_close(&session.sampler);
    return exit_status;
}
