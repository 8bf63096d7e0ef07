#include "cluster/group_record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_build.h"
#include "base/memory.h"

struct group_member *group_record_member(const struct group_record *record, uint64_t disk)
{
    for (unsigned i = 0; i < record->member_count; i++)
        if (record->members[i].disk == disk)
            return (struct group_member *)&record->members[i];
    return NULL;
}

struct group_member *group_record_member_at(const struct group_record *record, const char *address)
{
    for (unsigned i = record->member_count; i > 0; i--)
        if (strcmp(record->members[i - 1].address.text, address) == 0)
            return (struct group_member *)&record->members[i - 1];
    return NULL;
}

bool group_record_equals(const struct group_record *a, const struct group_record *b)
{
    bool is_equal = a->cluster == b->cluster && a->term == b->term && a->primary_disk == b->primary_disk &&
                    a->primary_run == b->primary_run && a->member_count == b->member_count;
    for (unsigned i = 0; i < a->member_count && is_equal; i++)
        is_equal =
            a->members[i].disk == b->members[i].disk && a->members[i].is_in_sync == b->members[i].is_in_sync;
    return is_equal;
}

bool group_record_is_in_sync(const struct group_record *record, uint64_t disk)
{
    const struct group_member *member = group_record_member(record, disk);
    return member && member->is_in_sync;
}

unsigned group_record_count_in_sync(const struct group_record *record)
{
    unsigned count = 0;
    for (unsigned i = 0; i < record->member_count; i++)
        count += record->members[i].is_in_sync;
    return count;
}

struct group_member *group_record_enrol(struct group_record *record, const struct node_identity *node)
{
    for (unsigned i = record->member_count; i > 0; i--) {
        const struct group_member *other = &record->members[i - 1];
        if (other->disk != node->disk && !other->is_in_sync &&
            node_address_equals(&other->address, &node->address))
            group_record_remove(record, other->disk);
    }
    struct group_member *member = group_record_member(record, node->disk);
    if (!member && record->member_count < GROUP_MEMBERS_MAX)
        *(member = &record->members[record->member_count++]) = (struct group_member){.disk = node->disk};
    if (member)
        member->address = node->address;
    return member;
}

void group_record_remove(struct group_record *record, uint64_t disk)
{
    struct group_member *member = group_record_member(record, disk);
    if (member)
        memmove(member, member + 1,
                (size_t)(record->members + --record->member_count - member) * sizeof *member);
}

/* As text, since many readers of JSON round numbers of this size. */
static json_t *id_json(uint64_t id)
{
    return json_sprintf("%016" PRIx64, id);
}

static uint64_t id_of(const json_t *text)
{
    return json_is_string(text) ? strtoull(json_string_value(text), NULL, 16) : 0;
}

char *group_record_encode(const struct group_record *record)
{
    json_t *in_sync = json_array(), *members = json_array();
    for (const struct group_member *member = record->members; member < record->members + record->member_count;
         member++) {
        if (member->is_in_sync)
            in_sync = json_with_item(in_sync, id_json(member->disk));
        members = json_with_item(
            members, json_pack("{so ss}", "disk", id_json(member->disk), "address", member->address.text));
    }
    json_t *json =
        json_pack("{so sI s{so so} so so sI sI}", "cluster", id_json(record->cluster), "term",
                  (json_int_t)record->term, "primary", "disk", id_json(record->primary_disk), "run",
                  id_json(record->primary_run), "in_sync", in_sync, "members", members, "failover_timeout_ms",
                  (json_int_t)record->timeout_ms, "forced_ms", (json_int_t)record->forced_ms);
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        memory_give_up(sizeof *record);
    return text;
}

static bool decode_members(struct group_record *record, const json_t *members, const json_t *in_sync)
{
    if (json_array_size(members) > GROUP_MEMBERS_MAX)
        return false;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *entry = json_array_get(members, i);
        const char *address = json_string_value(json_object_get(entry, "address"));
        struct group_member *member = &record->members[record->member_count++];
        member->disk = id_of(json_object_get(entry, "disk"));
        if (!member->disk || !address || !node_address_parse(&member->address, address))
            return false;
    }
    for (size_t i = 0; i < json_array_size(in_sync); i++) {
        struct group_member *member = group_record_member(record, id_of(json_array_get(in_sync, i)));
        if (!member)
            return false;
        member->is_in_sync = true;
    }
    return group_record_is_in_sync(record, record->primary_disk);
}

bool group_record_decode(struct group_record *record, struct bytes json)
{
    json_t *root = json_loadb((const char *)json.data, json.length, 0, NULL);
    json_t *cluster = NULL, *disk = NULL, *run = NULL, *in_sync = NULL, *members = NULL;
    json_int_t term = 0, timeout_ms = 0, forced_ms = 0;
    bool is_sound = json_unpack(root, "{so sI s{so so} so so sI sI}", "cluster", &cluster, "term", &term,
                                "primary", "disk", &disk, "run", &run, "in_sync", &in_sync, "members",
                                &members, "failover_timeout_ms", &timeout_ms, "forced_ms", &forced_ms) == 0;
    *record = (struct group_record){.cluster = id_of(cluster),
                                    .term = (uint64_t)term,
                                    .primary_disk = id_of(disk),
                                    .primary_run = id_of(run),
                                    .timeout_ms = (uint32_t)timeout_ms,
                                    .forced_ms = forced_ms};
    is_sound = is_sound && record->cluster && term > 0 && timeout_ms > 0 && timeout_ms <= UINT32_MAX &&
               decode_members(record, members, in_sync);
    json_decref(root);
    return is_sound;
}
