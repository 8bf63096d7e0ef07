#include "commands/stream_lag.h"

struct stream_facts stream_facts_of(struct stream *stream)
{
    struct stream_entry first;
    return (struct stream_facts){stream->counters, stream_entries_count(&stream->entries),
                                 stream_entries_first(&stream->entries, &first) ? first.id : STREAM_ID_MIN};
}

/* Whether XDEL may have taken an entry from that id on. */
static bool has_gaps_from(const struct stream_facts *facts, struct stream_id id)
{
    struct stream_id deleted = facts->counters.max_deleted_id;
    return facts->length > 0 && !stream_id_equal(deleted, STREAM_ID_MIN) && !stream_id_is_before(deleted, id);
}

static bool count_holds(const struct stream_facts *facts, struct stream_position position)
{
    return position.entries_read != STREAM_UNKNOWN && !has_gaps_from(facts, position.last_id);
}

/* How many entries were ever added up to that id, or STREAM_UNKNOWN. */
static int64_t count_through(const struct stream_facts *facts, struct stream_id id)
{
    const struct stream_counters *counters = &facts->counters;
    if (counters->entries_added == 0)
        return 0;
    if (stream_id_is_before(counters->last_id, id))
        return STREAM_UNKNOWN;
    if (facts->length == 0 || stream_id_equal(id, counters->last_id))
        return (int64_t)counters->entries_added;
    if (has_gaps_from(facts, facts->first_id) || stream_id_is_before(facts->first_id, id))
        return STREAM_UNKNOWN;
    return (int64_t)(counters->entries_added - facts->length + stream_id_equal(id, facts->first_id));
}

void stream_lag_advance(const struct stream_facts *facts, struct stream_position *position,
                        struct stream_id id)
{
    if (count_holds(facts, *position) && !stream_id_is_before(position->last_id, facts->first_id))
        position->entries_read = (int64_t)((uint64_t)position->entries_read + 1);
    else if (facts->counters.entries_added > 0)
        position->entries_read = count_through(facts, id);
    position->last_id = id;
}

bool stream_lag(const struct stream_facts *facts, struct stream_position position, int64_t *lag)
{
    if (facts->length == 0 ||
        (stream_id_is_before(position.last_id, facts->first_id) && !has_gaps_from(facts, facts->first_id))) {
        *lag = (int64_t)facts->length;
        return true;
    }
    int64_t read =
        count_holds(facts, position) ? position.entries_read : count_through(facts, position.last_id);
    *lag = (int64_t)(facts->counters.entries_added - (uint64_t)read);
    return read != STREAM_UNKNOWN;
}
