#include "copy/outcome.h"

#include "base/clock.h"
#include "common/print.h"

#include <inttypes.h>
#include <stdlib.h>

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

/* The caller frees it. */
static char *slots_of(const struct share *share)
{
    return share->is_known ? slot_set_format(&share->slots) : NULL;
}

static void print_share(const struct share *share)
{
    char *slots = slots_of(share);
    printf("that is only FROM's share of its cluster%s%s. The other primaries have the rest\n",
           !slots   ? ""
           : *slots ? ": slots "
                    : ": no slots",
           slots ? slots : "");
    free(slots);
}

static void print_as_json(const struct migration *migration, const struct outcome *outcome)
{
    json_t *object = json_object();
    if (outcome->has_copied) {
        set_count(object, "keys", migration->copied_keys);
        set_count(object, "not_copied", named_keys_count(&migration->left_out));
        json_object_set_new(object, "not_copied_keys", named_keys_to_json(&migration->left_out));
    }
    if (outcome->has_followed) {
        set_count(object, "changes", migration->copied_changes);
        json_object_set_new(object, "caught_up", json_boolean(outcome->has_caught_up));
    }
    if (outcome->has_compared) {
        set_count(object, "compared", migration->compared_keys);
        set_count(object, "differences", named_keys_count(&migration->differences));
        json_object_set_new(object, "different_keys", named_keys_to_json(&migration->differences));
    }
    if (!share_is_whole(&migration->from_share)) {
        char *slots = slots_of(&migration->from_share);
        json_object_set_new(object, "only_slots", json_pack("s?", slots));
        free(slots);
    }
    set_count(object, "duration_ms", outcome->duration_ns / NS_PER_MS);
    print_json(object);
}

static void print_as_text(const struct migration *migration, const struct outcome *outcome)
{
    uint64_t keys = migration->copied_keys, changes = migration->copied_changes;
    uint64_t compared = migration->compared_keys, differences = named_keys_count(&migration->differences);
    if (outcome->has_followed)
        printf("copied %" PRIu64 " key%s, and %" PRIu64 " change%s, in %s\n", keys, print_plural(keys),
               changes, print_plural(changes), quantity_duration((double)outcome->duration_ns).text);
    else if (outcome->has_copied)
        printf("copied %" PRIu64 " key%s in %s\n", keys, print_plural(keys),
               quantity_duration((double)outcome->duration_ns).text);
    if (outcome->has_compared && differences)
        printf("compared %" PRIu64 " key%s: %" PRIu64 " difference%s\n", compared, print_plural(compared),
               differences, print_plural(differences));
    else if (outcome->has_compared)
        printf("compared %" PRIu64 " key%s: no differences\n", compared, print_plural(compared));
    if (outcome->has_followed)
        puts(outcome->has_caught_up ? "caught up: TO has all of FROM's changes"
                                    : "not caught up: TO may lack some of FROM's changes");
    if (!share_is_whole(&migration->from_share))
        print_share(&migration->from_share);
}

enum exit_status outcome_report(const struct migration *migration, const struct outcome *outcome,
                                bool as_json)
{
    /* To give up following is an answer, not a failure. */
    if (migration_is_halted(migration) && !(outcome->has_followed && migration->was_interrupted)) {
        cli_fail(migration->halt.status, "%s", migration->halt.failure.message);
        if (migration->has_written && (!outcome->has_copied || outcome->has_followed))
            cli_notice("TO's copy is incomplete. To start again, add %s",
                       migration->keeps_other_keys ? "--replace" : "--flush");
        return migration->halt.status;
    }
    if (as_json)
        print_as_json(migration, outcome);
    else
        print_as_text(migration, outcome);
    uint64_t left_out = named_keys_count(&migration->left_out);
    if (left_out)
        return cli_fail(EXIT_FAILED,
                        "the copy is incomplete: see the %" PRIu64 " line%s with \"not copied\" above",
                        left_out, print_plural(left_out));
    bool is_negative =
        named_keys_count(&migration->differences) || (outcome->has_followed && !outcome->has_caught_up);
    return is_negative ? EXIT_NEGATIVE : EXIT_OK;
}
