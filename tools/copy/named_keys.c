#include "copy/named_keys.h"

#include "base/text.h"
#include "common/print.h"

#include <inttypes.h>
#include <stdlib.h>

#define REMEMBERED_BYTES_MAX (8 * MIB)

enum { SHOWN_NAME_BYTES_MAX = 200, JSON_COUNT_MAX = 1000 };

/* An entry's value is its reason. A whole database is an entry with the complement of its number. */
static char *reason_of(const struct key_entry *entry)
{
    return (char *)(uintptr_t)entry->value;
}

struct named_keys named_keys_start(FILE *stream, const char *opening)
{
    return (struct named_keys){stream, opening, .keys.bytes_max = REMEMBERED_BYTES_MAX};
}

static void tell(const struct named_keys *named, int64_t database, struct bytes name, const char *reason)
{
    FILE *stream = named->stream;
    fprintf(stream, "%sdatabase %" PRId64, named->opening, database < 0 ? ~database : database);
    if (database >= 0) {
        fputs(", key \"", stream);
        print_escaped(stream, bytes_of(name.data, MIN(name.length, SHOWN_NAME_BYTES_MAX)));
        fputs(name.length > SHOWN_NAME_BYTES_MAX ? "\"..." : "\"", stream);
    }
    fputs(": ", stream);
    print_escaped(stream, bytes_of_string(reason));
    fputc('\n', stream);
}

void named_keys_add(struct named_keys *named, int64_t database, struct bytes name, const char *reason)
{
    struct key_entry *entry = key_set_add(&named->keys, database, name);
    if (entry && entry->value)
        return;
    if (entry)
        entry->value = (uintptr_t)text_printable(reason);
    else
        named->unremembered++;
    if (named->stream)
        tell(named, database, name, reason);
}

void named_keys_add_database(struct named_keys *named, int64_t database, const char *reason)
{
    named_keys_add(named, ~database, bytes_of_string(""), reason);
}

void named_keys_withdraw(struct named_keys *named, int64_t database, struct bytes name)
{
    struct key_entry *entry = key_set_find(&named->keys, database, name);
    if (entry)
        free(reason_of(entry));
    key_set_remove(&named->keys, entry);
}

void named_keys_clear(struct named_keys *named)
{
    for (struct key_entry *entry = named->keys.first; entry; entry = key_entry_next(entry))
        free(reason_of(entry));
    key_set_clear(&named->keys);
    named->unremembered = 0;
}

uint64_t named_keys_count(const struct named_keys *named)
{
    return key_set_count(&named->keys) + named->unremembered;
}

json_t *named_keys_to_json(const struct named_keys *named)
{
    json_t *list = json_array();
    const struct key_entry *entry = named->keys.first;
    for (; entry && json_array_size(list) < JSON_COUNT_MAX; entry = key_entry_next(entry)) {
        bool is_key = entry->database >= 0;
        json_array_append_new(list,
                              json_pack("{s:I, s:o, s:s}", "database",
                                        (json_int_t)(is_key ? entry->database : ~entry->database), "key",
                                        is_key ? print_bytes_to_json(key_entry_name(entry)) : json_null(),
                                        "reason", reason_of(entry)));
    }
    return list;
}
