/* What the arbiter holds for one node group. It changes only by compare-and-swap. Any thread. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "config/node_address.h"

enum { GROUP_MEMBERS_MAX = 5 };

/* A disk id is made with a data directory, and a run id each time that a node loads one. */
struct node_identity {
    uint64_t disk, run;
    struct node_address address;
};

struct group_member {
    uint64_t disk;
    bool is_in_sync; /* it has every write that was acknowledged */
    struct node_address address;
};

struct group_record {
    uint64_t cluster;
    uint64_t term;
    uint64_t primary_disk, primary_run;
    uint32_t timeout_ms; /* the primary's FailoverTimeout, by which all members go */
    int64_t forced_ms;   /* when an operator last overruled the rules, or 0 */
    unsigned member_count;
    struct group_member members[GROUP_MEMBERS_MAX];
};

/* Both give NULL if there is none. */
struct group_member *group_record_member(const struct group_record *record, uint64_t disk);
struct group_member *group_record_member_at(const struct group_record *record, const char *address);

bool group_record_equals(const struct group_record *a, const struct group_record *b);
bool group_record_is_in_sync(const struct group_record *record, uint64_t disk);
unsigned group_record_count_in_sync(const struct group_record *record);

/* Adds the node, or notes its address. It replaces one at that address that is not in sync. NULL if the group
 * is full. */
struct group_member *group_record_enrol(struct group_record *record, const struct node_identity *node);
void group_record_remove(struct group_record *record, uint64_t disk);

/* As JSON, which the caller frees. */
char *group_record_encode(const struct group_record *record);
bool group_record_decode(struct group_record *record, struct bytes json);
