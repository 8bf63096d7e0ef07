/* What a command makes out of sets and sorted sets, before it answers with that or stores it. It has its own
 * copy of each member, since the key that it is stored under may be one of its sources. One thread at a time.
 */
#pragma once

#include "commands/access.h"
#include "commands/command.h"

struct listed_member {
    size_t offset, length; /* in `names` */
    double score;
};

struct member_list {
    struct buffer names;
    struct buffer members;
    size_t *slots; /* an open-addressed table of the members' indexes plus one, if it is searched */
    size_t slot_count;
    size_t bytes_max;      /* of the reply or the key that it is for */
    size_t bytes_for_each; /* what a member takes there, beyond its name */
};

/* For lack of memory, or since it could never fit where it is going. Later additions are dropped. */
static inline bool member_list_has_failed(const struct member_list *list)
{
    return list->names.failed || list->members.failed;
}

/* An empty one, for the command's result. */
struct member_list member_list_start(const struct keyspace *keyspace, const struct call *call);
void member_list_free(struct member_list *list);

/* For a list that is never searched. The member must be new. */
void member_list_append(struct member_list *list, struct bytes name, double score);
/* Returns the member if it was there. Otherwise it adds it, and returns NULL. */
struct listed_member *member_list_find_or_add(struct member_list *list, const struct key_hasher *hasher,
                                              struct bytes name, double score);
/* Into the order of a sorted set. It can't be searched afterwards. */
void member_list_sort(struct member_list *list);

/* Each returns an enum baton_status, as a command does. */
int member_list_reply(const struct member_list *list, struct keyspace *keyspace, const struct call *call,
                      bool with_scores, struct buffer *reply);
/* Replaces what the key holds, announces that under the command's name, and answers with the count. */
int member_list_store(const struct member_list *list, struct access *target, const struct call *call,
                      struct buffer *reply);
