#include "client/redial.h"

#include "client/connection.h"
#include "client/deadline.h"
#include "client/dial.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PAUSE_MS_MIN = 5, PAUSE_MS_MAX = 250 };

struct baton_redial {
    _Atomic size_t users;
    baton_transport_opener *open;
    baton_options options;
    bool seeks_primary;
    size_t texts_length;
    char texts[]; /* what the options point to */
};

struct baton_redial *baton_redial_create(const baton_options *options, baton_transport_opener *open,
                                         bool seeks_primary)
{
    baton_options copy = *options;
    const char **texts[] = {&copy.host,          &copy.user,         &copy.password,       &copy.tls_ca_file,
                            &copy.tls_cert_file, &copy.tls_key_file, &copy.tls_server_name};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        length += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    struct baton_redial *redial = malloc(sizeof *redial + length);
    if (!redial)
        return NULL;

    char *out = redial->texts;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i];
        if (text) {
            *texts[i] = out;
            out = stpcpy(out, text) + 1;
        }
    }
    copy.reconnect = false;
    atomic_init(&redial->users, 1);
    redial->open = open;
    redial->options = copy;
    redial->seeks_primary = seeks_primary;
    redial->texts_length = length;
    return redial;
}

struct baton_redial *baton_redial_share(struct baton_redial *redial)
{
    redial->users++;
    return redial;
}

void baton_redial_release(struct baton_redial *redial)
{
    if (!redial || --redial->users > 0)
        return;
    explicit_bzero(redial->texts, redial->texts_length);
    free(redial);
}

bool baton_redial_seeks_primary(const struct baton_redial *redial)
{
    return redial->seeks_primary;
}

/* Pauses for longer each time. False if there should be no other try. */
static bool pause_before(uint64_t deadline_ns, int *pause_ms, const baton_options *options)
{
    uint64_t end_ns = deadline_after(*pause_ms);
    *pause_ms = MIN(*pause_ms * 2, PAUSE_MS_MAX);
    return baton_dial_await(-1, 0, MIN(end_ns, deadline_ns), options) != ECANCELED &&
           !deadline_passed(deadline_ns);
}

/* An empty transaction needs no rights and changes nothing, and a node that is loading refuses it. */
static int probe(baton_connection *connection, uint64_t deadline_ns)
{
    baton_transaction *transaction = NULL;
    baton_set_timeout(connection, deadline_left_ms(deadline_ns));
    int status = baton_begin(connection, &transaction);
    if (status == BATON_OK)
        status = baton_await(connection, baton_rollback(transaction, NULL, NULL));
    return status == BATON_LOADING || status == BATON_TIMED_OUT ? status : baton_state(connection);
}

static int try_once(baton_options options, baton_transport_opener *open, uint64_t deadline_ns,
                    baton_connection **fresh)
{
    options.timeout_ms = deadline_left_ms(deadline_ns);
    int status = baton_connection_open(fresh, options, open);
    if (status != BATON_OK)
        return status;
    int pause_ms = PAUSE_MS_MIN;
    do
        status = probe(*fresh, deadline_ns);
    while (status == BATON_LOADING && pause_before(deadline_ns, &pause_ms, &options));
    return status;
}

static bool may_succeed_later(int status)
{
    return status == BATON_UNREACHABLE || status == BATON_CONNECTION_LOST ||
           status == BATON_TOO_MANY_CLIENTS || status == BATON_NOT_PRIMARY;
}

/* Remembers a yes, since a stopped dial looks like one that may be tried again. */
struct stop {
    const baton_options *options;
    bool is_asked_for;
};

static int ask_to_stop(void *context)
{
    struct stop *stop = context;
    stop->is_asked_for = stop->is_asked_for || stop->options->should_stop(stop->options->should_stop_context);
    return stop->is_asked_for;
}

int baton_redial_open(const struct baton_redial *redial, int timeout_ms, baton_connection **fresh)
{
    struct stop stop = {.options = &redial->options};
    baton_options options = redial->options;
    options.should_stop = options.should_stop ? ask_to_stop : NULL;
    options.should_stop_context = &stop;

    uint64_t deadline_ns = deadline_after(timeout_ms),
             last_try_ns = deadline_after(options.reconnect_wait_ms);
    for (int pause_ms = PAUSE_MS_MIN;;) {
        int status = try_once(options, redial->open, deadline_ns, fresh);
        if (!may_succeed_later(status) || !pause_before(MIN(deadline_ns, last_try_ns), &pause_ms, &options))
            return status;
        baton_close(*fresh);
    }
}
