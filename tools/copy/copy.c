/* baton copy: moves keys between two servers that speak Redis's protocol.
 *
 * transfer.c scans FROM for its keys. reader.c reads each batch of them, and passes what it reads to a
 * *sink*. For a copy, the sink is writer.c, which builds the keys at TO. For a comparison, verify.c reads
 * both sides into digest.c, which hashes them. With --follow, subscription.c hears which keys change, and
 * follow.c copies those again. */
#include "base/clock.h"
#include "copy/follow.h"
#include "copy/outcome.h"
#include "copy/preflight.h"
#include "copy/transfer.h"
#include "copy/verify.h"
#include "subcommands.h"

#include <inttypes.h>
#include <stdlib.h>

struct copy_options {
    bool follow, enable_events, verify, verify_only, flush, replace, from_one_node, json;
    const char *from_password_file, *to_password_file;
};

static struct words parse_flags(struct copy_options *options, struct transport_options *transport, int argc,
                                char **argv)
{
    const struct flag flags[] = {
        {"follow", NULL, "keep copying changes until Ctrl-C, then say whether it caught up",
         .given = &options->follow},
        {"enable-events", NULL, "turn on FROM's keyspace events, which --follow needs, until the copy ends",
         .given = &options->enable_events},
        {"verify", NULL, "compare both sides after the copy", .given = &options->verify},
        {"verify-only", NULL, "compare them, and copy nothing", .given = &options->verify_only},
        {"from-one-node", NULL, "FROM is one node of a cluster: copy only the keys that it has",
         .given = &options->from_one_node},
        {"json", NULL, "print JSON", .given = &options->json},
        {.help = "If TO has keys:"},
        {"flush", NULL, "delete them all first", .given = &options->flush},
        {"replace", NULL, "overwrite those that FROM has too, and keep the others",
         .given = &options->replace},
        {.help = "Connections:"},
        {"from-password-file", "FILE", "read FROM's password from this file",
         .text = &options->from_password_file},
        {"to-password-file", "FILE", "read TO's password from this file", .text = &options->to_password_file},
        {"tls-ca", "FILE", "the authorities to trust for rediss:// (the system's)",
         .text = &transport->ca_file},
        {"tls-cert", "FILE", "a certificate, for a server that asks for one",
         .text = &transport->certificate_file},
        {"tls-key", "FILE", "that certificate's private key", .text = &transport->key_file},
        {"timeout", "SECONDS", "how long to wait for an answer (30)", .number = &transport->timeout_seconds,
         .min = 0.001, .max = 86400},
        {0}};
    const struct usage usage = {
        .command = "copy",
        .synopsis = "FROM TO",
        .description =
            "Copies every key from one server to another: baton, Redis or Valkey. An address is\n"
            "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS. The port is 6379\n"
            "unless given, and without a database all are copied. Each key that can't be copied is listed.\n"
            "If TO has keys, nothing is copied without --flush or --replace; --verify then only compares.\n",
        .examples =
            "baton copy redis://127.0.0.1:6379 redis://127.0.0.1:7186\n"
            "baton copy redis://127.0.0.1:6379 redis://127.0.0.1:7186 --verify-only\n"
            "baton copy redis://127.0.0.1:7186 redis://127.0.0.1:6379 --flush --follow --enable-events\n",
        .flags = flags,
        .arguments_min = 2,
        /* Checked below, without quoting an address and its password. */
        .arguments_max = SIZE_MAX,
    };
    return cli_parse(&usage, argc, argv);
}

static const char *contradiction_in(const struct copy_options *options)
{
    if (options->flush && options->replace)
        return "give either --flush or --replace";
    if (options->enable_events && !options->follow)
        return "--enable-events is only for --follow";
    if (options->verify_only && (options->follow || options->flush))
        return "--verify-only changes nothing, so it goes with neither --follow nor --flush";
    return NULL;
}

static bool take_addresses(struct migration *migration, const struct copy_options *options,
                           struct words addresses, struct failure *failure)
{
    struct url *from = &migration->from.url, *to = &migration->to.url;
    struct transport_options *transport = &migration->transport;
    if (addresses.count > 2)
        return failure_set(failure, "there are more arguments than FROM and TO; see `baton copy --help`");
    if (!url_parse(from, "FROM", addresses.items[0], options->from_password_file, failure) ||
        !url_parse(to, "TO", addresses.items[1], options->to_password_file, failure))
        return false;
    if (from->database == URL_ALL_DATABASES && to->database != URL_ALL_DATABASES)
        return failure_set(failure, "TO names one database, so FROM must too. To copy all, name none");
    if (to->database == URL_ALL_DATABASES)
        to->database = from->database;
    return from->is_tls || to->is_tls ||
           !(transport->ca_file || transport->certificate_file || transport->key_file) ||
           failure_set(failure, "the flags for TLS need an address that starts with rediss://");
}

static bool connect_both(struct migration *migration, const struct copy_options *options,
                         struct words addresses)
{
    struct failure failure;
    if (!take_addresses(migration, options, addresses, &failure))
        return halt_set(&migration->halt, EXIT_WRONG_CALL, "%s", failure.message);
    /* So far Ctrl-C has nothing to undo, and may end the process at once. */
    migration->interrupts.descriptor = -1;
    if (!peer_open(&migration->from, &migration->transport, &migration->halt) ||
        !peer_open(&migration->to, &migration->transport, &migration->halt))
        return false;
    migration->interrupts = interrupts_catch();
    return preflight_check(migration,
                           (struct preflight_options){!options->verify_only, options->from_one_node});
}

static bool accept_target(struct migration *migration, struct copy_options *options)
{
    struct census census = peer_census(&migration->to);
    free(census.databases);
    const char *label = migration->to.url.label;
    migration->keeps_other_keys = options->replace && census.keys;
    if (migration->keeps_other_keys && options->follow)
        return halt_set(
            &migration->halt, EXIT_WRONG_CALL,
            "%s has keys, and --follow can't tell them from those that FROM has lost. Use --flush", label);
    if (!census.keys || options->flush || options->replace || options->verify_only)
        return !migration_is_halted(migration);
    if (!options->verify || options->follow)
        return halt_set(
            &migration->halt, EXIT_WRONG_CALL,
            "%s is not empty. --flush deletes its keys first, and --replace overwrites those that FROM "
            "has too",
            label);
    cli_notice("%s is not empty, so nothing is copied without --flush or --replace; comparing only", label);
    options->verify_only = true;
    return true;
}

static void flush_target(struct peer *to)
{
    struct census census = peer_census(to);
    for (size_t i = 0; i < census.count && peer_select(to, census.databases[i].number); i++) {
        size_t word_count = to->version >= REDIS_VERSION(4, 0) ? 2 : 1;
        struct token reply =
            resp_client_call(&to->client, (struct bytes[]){WORD("FLUSHDB"), WORD("ASYNC")}, word_count);
        resp_client_expect(&to->client, reply, TOKEN_STATUS);
    }
    free(census.databases);
}

static void run(struct migration *migration, const struct copy_options *options, struct outcome *outcome)
{
    uint64_t start_ns = clock_monotonic_ns();
    bool compares = options->verify || options->verify_only;
    if (options->flush && !interrupts_are_urgent(&migration->interrupts))
        flush_target(&migration->to);
    if (options->follow) {
        struct follow_outcome end = follow_until_interrupted(migration);
        outcome->has_copied = outcome->has_followed = true;
        outcome->has_caught_up = end.has_caught_up;
        if (!compares && end.has_caught_up && end.may_have_missed_changes) {
            progress_clear(&migration->progress);
            cli_notice("FROM may have changed in a way that sends no event, as SWAPDB does, so both sides "
                       "are compared");
            compares = true;
        }
    } else if (!options->verify_only) {
        transfer_all(migration);
        outcome->has_copied = !migration_is_halted(migration);
    }
    outcome->duration_ns = clock_monotonic_ns() - start_ns;
    if (compares && !migration_is_halted(migration)) {
        verify_all(migration);
        outcome->has_compared = !migration_is_halted(migration);
    }
    if (!migration_is_halted(migration)) {
        share_confirm(&migration->from_share, &migration->from);
        share_confirm(&migration->to_share, &migration->to);
    }
    if (options->verify_only)
        outcome->duration_ns = clock_monotonic_ns() - start_ns;
    if (migration_is_halted(migration) || named_keys_count(&migration->left_out) ||
        named_keys_count(&migration->differences))
        outcome->has_caught_up = false;
    progress_clear(&migration->progress);
}

static void free_migration(struct migration *migration)
{
    writer_free(&migration->writer);
    peer_close(&migration->from);
    peer_close(&migration->to);
    key_set_clear(&migration->streams);
    named_keys_clear(&migration->left_out);
    named_keys_clear(&migration->differences);
}

int copy_main(int argc, char **argv)
{
    struct copy_options options = {0};
    struct migration migration = {.transport = {.timeout_seconds = 30, .interrupts = &migration.interrupts}};
    struct words addresses = parse_flags(&options, &migration.transport, argc, argv);
    const char *contradiction = contradiction_in(&options);
    if (contradiction)
        return cli_fail(EXIT_WRONG_CALL, "%s", contradiction);
    migration.left_out = named_keys_start(stderr, "baton: not copied: ");
    migration.differences = named_keys_start(options.json ? NULL : stdout, "");
    writer_init(&migration.writer, &migration.to);

    struct subscription subscription = {0};
    struct outcome outcome = {0};
    if (connect_both(&migration, &options, addresses) && accept_target(&migration, &options) &&
        (!options.follow ||
         subscription_start(&subscription, &migration.from, &migration.transport, options.enable_events))) {
        migration.subscription = options.follow ? &subscription : NULL;
        run(&migration, &options, &outcome);
    }
    bool is_source_as_it_was = subscription_stop(&subscription);
    enum exit_status status = outcome_report(&migration, &outcome, options.json);
    free_migration(&migration);
    return is_source_as_it_was ? (int)status : EXIT_FAILED;
}
