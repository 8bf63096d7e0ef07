#include "config/ini_file.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "config/ndb_names.h"

enum { ENTRIES_MAX = 10000, UNUSED_NAMES_SHOWN_MAX = 24, NDB_NO_NODE_GROUP = 65536 };

enum section_kind { SECTION_NONE, SECTION_DEFAULTS, SECTION_NODE, SECTION_OTHER };

/* Data nodes are numbered from 1, in the file's order. */
enum { ALL_NODES = 0 };

struct entry {
    char *name, *value;
    unsigned line, node;
};

struct reader {
    const char *path;
    const char *next;
    unsigned line;
    enum section_kind section;
    unsigned node_count;
    struct entry *entries; /* those about data nodes */
    size_t entry_count;
    bool has_failed;
    struct failure *failure;
};

static enum section_kind kind_of_section(const char *title)
{
    static const char *const others[] = {"ndb_mgmd", "mgm", "mysqld", "api",     "tcp",
                                         "shm",      "sci", "system", "computer"};
    size_t length = strcspn(title, " \t");
    const char *rest = text_skip_blanks(title + length);
    if (*rest && strcasecmp(rest, "default") != 0)
        return SECTION_NONE;
    if (text_is(title, length, "ndbd") || text_is(title, length, "db"))
        return *rest ? SECTION_DEFAULTS : SECTION_NODE;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (text_is(title, length, others[i]))
            return SECTION_OTHER;
    }
    return SECTION_NONE;
}

static bool open_section(struct reader *reader, const char *text)
{
    char *title = text_trimmed(text, strcspn(text, "]"));
    reader->section = kind_of_section(title);
    reader->node_count += reader->section == SECTION_NODE;
    if (reader->section == SECTION_NONE)
        failure_set(reader->failure,
                    "%s:%u: unknown section [%.64s]; a data node's settings go in [ndbd default] or [ndbd]",
                    reader->path, reader->line, title);
    free(title);
    const char *end = strchr(text, ']'), *rest = end ? text_skip_blanks(end + 1) : "";
    if (*rest && *rest != ';')
        return failure_set(reader->failure,
                           "%s:%u: text follows the section's title; give it a line of its own", reader->path,
                           reader->line);
    return reader->section != SECTION_NONE;
}

/* Feeds inih, which tells neither the line's number nor that one [ndbd] has followed another, and sees a
 * comment only after a blank. */
static char *read_line(char *line, int size, void *context)
{
    struct reader *reader = context;
    if (!*reader->next || reader->has_failed)
        return NULL;
    snprintf(line, (size_t)size, "%.*s", (int)strcspn(reader->next, "#\n"), reader->next);
    reader->next = strchr(reader->next, '\n') + 1;
    reader->line++;

    const char *start = text_skip_blanks(line);
    if (*start == '[' && !open_section(reader, start + 1))
        reader->has_failed = true;
    return line;
}

static bool check_entry(const struct reader *reader, const struct entry *entry)
{
    if (reader->section == SECTION_NONE)
        return failure_set(reader->failure, "it stands before any section; put [ndbd default] above it");
    for (const char *letter = entry->name; *letter; letter++) {
        if (!isascii(*letter))
            return failure_set(
                reader->failure,
                "the name has a character that is not ASCII, such as a no-break space; type the name again");
    }
    if (reader->entry_count == ENTRIES_MAX)
        return failure_set(reader->failure, "the file has more than %d settings", ENTRIES_MAX);
    for (size_t i = 0; reader->section != SECTION_OTHER && i < reader->entry_count; i++) {
        const struct entry *earlier = &reader->entries[i];
        if (earlier->node == entry->node && strcasecmp(earlier->name, entry->name) == 0)
            return failure_set(reader->failure,
                               "it is given twice in one section, first on line %u; remove one",
                               earlier->line);
    }
    if (*entry->value && entry->value[strlen(entry->value) - 1] == '\\')
        return failure_set(reader->failure,
                           "a backslash doesn't join lines in a config.ini; write the value on one line");
    return true;
}

static int keep_entry(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reader *reader = context;
    struct entry entry = {text_format("%s", name), text_format("%s", value), reader->line,
                          reader->section == SECTION_NODE ? reader->node_count : ALL_NODES};
    if (!check_entry(reader, &entry)) {
        failure_set(reader->failure, "%s:%u: %.64s: %s", reader->path, reader->line, name,
                    reader->failure->message);
        reader->has_failed = true;
    } else if (reader->section != SECTION_OTHER) {
        reader->entries[reader->entry_count++] = entry;
        return true;
    }
    free(entry.name);
    free(entry.value);
    return !reader->has_failed;
}

static bool read_entries(struct reader *reader)
{
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = (int)strlen(reader->next) + 3;
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;

    int faulty_line = ini_parse_stream(read_line, reader, keep_entry, reader);
    if (reader->has_failed)
        return false;
    return !faulty_line ||
           failure_set(reader->failure, "%s:%d: syntax error; a line is Name=value, [section] or a # comment",
                       reader->path, faulty_line);
}

static bool is_node_id(const struct entry *entry)
{
    return strcasecmp(entry->name, "NodeId") == 0 || strcasecmp(entry->name, "Id") == 0;
}

static bool choose_node(const struct reader *reader, unsigned node_id, unsigned *node)
{
    *node = 1;
    for (size_t i = 0; node_id && i < reader->entry_count; i++) {
        const struct entry *entry = &reader->entries[i];
        uint64_t id = 0;
        if (is_node_id(entry) && units_parse(entry->value, &id) && id == node_id) {
            *node = entry->node;
            return true;
        }
    }
    return !node_id || failure_set(reader->failure, "%s: no [ndbd] section has NodeId=%u; check --node-id",
                                   reader->path, node_id);
}

/* NDB has a NodeGroup too, and one of its values means nothing to baton. */
static bool is_for_baton(const struct entry *entry)
{
    uint64_t group = 0;
    bool is_in_no_group = strcasecmp(entry->name, "NodeGroup") == 0 && units_parse(entry->value, &group) &&
                          group == NDB_NO_NODE_GROUP;
    return settings_find(entry->name) && !is_in_no_group;
}

static bool apply_entry(struct config *config, const struct reader *reader, const struct entry *entry)
{
    char *origin = text_format("%s:%u", reader->path, entry->line);
    bool is_set = false;
    if (*entry->value == '"' || *entry->value == '\'')
        failure_set(reader->failure,
                    "%s: %s: in a config.ini, quotes would be part of the value; remove them", origin,
                    entry->name);
    else
        is_set = config_set(config, entry->name, entry->value, origin, reader->failure);
    free(origin);
    return is_set;
}

static bool apply_section(struct config *config, const struct reader *reader, unsigned node)
{
    for (size_t i = 0; i < reader->entry_count; i++) {
        const struct entry *entry = &reader->entries[i];
        if (entry->node == node && is_for_baton(entry) && !apply_entry(config, reader, entry))
            return false;
    }
    return true;
}

/* One notice for all, since a real file has dozens. One that matters, or looks misspelt, is named however
 * many there are. */
static void note_unused_settings(struct config *config, const struct reader *reader, unsigned node)
{
    struct buffer names = {0};
    size_t shown = 0, hidden = 0;
    for (const struct entry *entry = reader->entries; entry < reader->entries + reader->entry_count;
         entry++) {
        if ((entry->node != ALL_NODES && entry->node != node) || is_for_baton(entry) || is_node_id(entry))
            continue;
        const char *warning = ndb_names_warning(entry->name);
        if (warning) {
            notices_add(&config->notices, "%s:%u: %s is ignored: %s", reader->path, entry->line, entry->name,
                        warning);
            continue;
        }
        const char *meant = ndb_names_has(entry->name) ? NULL : settings_suggest(entry->name);
        if (!meant && shown >= UNUSED_NAMES_SHOWN_MAX) {
            hidden++;
            continue;
        }
        buffer_printf(&names, "%s%.64s", shown++ ? ", " : "", entry->name);
        if (meant)
            buffer_printf(&names, " (line %u; did you mean %s?)", entry->line, meant);
    }
    if (hidden)
        buffer_printf(&names, " and %zu more", hidden);
    if (names.length)
        notices_add(&config->notices, "%s: ignored, since baton has no such settings: %.*s", reader->path,
                    (int)names.length, (const char *)names.data);
    buffer_free(&names);
}

static void note_other_nodes(struct config *config, const struct reader *reader)
{
    for (size_t i = 0; reader->node_count > 1 && i < reader->entry_count; i++) {
        if (reader->entries[i].node != ALL_NODES && is_for_baton(&reader->entries[i])) {
            notices_add(&config->notices,
                        "%s: using the first of %u [ndbd] sections; --node-id picks another", reader->path,
                        reader->node_count);
            return;
        }
    }
}

bool ini_file_apply(struct config *config, const char *path, const char *text, unsigned node_id,
                    struct failure *failure)
{
    struct reader reader = {.path = path,
                            .next = text,
                            .entries = memory_need(ENTRIES_MAX * sizeof(struct entry)),
                            .failure = failure};
    unsigned node = 0;
    bool is_valid = read_entries(&reader) && choose_node(&reader, node_id, &node) &&
                    apply_section(config, &reader, ALL_NODES) && apply_section(config, &reader, node);
    if (is_valid)
        note_unused_settings(config, &reader, node);
    if (is_valid && !node_id)
        note_other_nodes(config, &reader);

    for (size_t i = 0; i < reader.entry_count; i++) {
        free(reader.entries[i].name);
        free(reader.entries[i].value);
    }
    free(reader.entries);
    return is_valid;
}
