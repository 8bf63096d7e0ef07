#include "copy/share.h"

#include "base/text.h"

#include <stdlib.h>

enum { WORDS_BEFORE_SLOTS = 8, FLAGS_WORD = 2 };

/* A line of CLUSTER NODES ends in runs of slots, and in brackets those that are on their way. */
static void read_if_own(struct share *share, char *line)
{
    struct share own = {.is_in_cluster = true, .is_known = true};
    size_t count = 0;
    for (char *word; (word = strsep(&line, " \r")); count++) {
        if (count == FLAGS_WORD && !strstr(word, "myself"))
            return;
        struct slot_set run;
        own.is_moving |= count >= WORDS_BEFORE_SLOTS && *word == '[';
        if (count >= WORDS_BEFORE_SLOTS && slot_set_parse(&run, word))
            for (size_t i = 0; i < COUNT_OF(run.words); i++)
                own.slots.words[i] |= run.words[i];
    }
    if (count >= WORDS_BEFORE_SLOTS)
        *share = own;
}

void share_ask(struct share *share, struct peer *peer)
{
    bool is_in_cluster = info_number(peer->info, "cluster_enabled:") != 0;
    *share = (struct share){.is_in_cluster = is_in_cluster, .is_known = !is_in_cluster};
    memset(&share->slots, 0xFF, sizeof share->slots);
    if (!is_in_cluster)
        return;
    struct token reply = resp_client_call(&peer->client, WORDS(WORD("CLUSTER"), WORD("NODES")));
    if (reply.type != TOKEN_STRING)
        return;
    char *nodes = text_format("%s", (const char *)reply.text.data);
    for (char *rest = nodes, *line; (line = strsep(&rest, "\n"));)
        read_if_own(share, line);
    free(nodes);
}

void share_confirm(const struct share *share, struct peer *peer)
{
    if (!share->is_in_cluster || !share->is_known)
        return;
    struct share now;
    share_ask(&now, peer);
    if (now.is_moving || !slot_set_equals(&now.slots, &share->slots))
        halt_set(
            peer->client.halt, EXIT_FAILED,
            "slots have moved to or from %s meanwhile, so keys may have been missed. Start again when none "
            "move",
            peer->url.label);
}
