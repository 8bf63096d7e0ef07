#include "onlooker.h"

#include "commands.h"
#include "dataset.h"
#include "native.h"

static bool can_read(const struct client *client, unsigned key)
{
    const struct table *table = dataset.keys[key].table;
    if (client->speaks_resp)
        return !table;
    return table ? table->id != 0 : dataset.keys[key].database == 0;
}

static unsigned next_key(const struct client *client, unsigned turn)
{
    const struct entry *entry = dataset.latest_atomic_write;
    unsigned keys[2 * STEP_KEYS_MAX], count = 0;
    for (unsigned i = 0; entry && i < entry->step_count; i++) {
        const struct step *step = entry->steps[i];
        for (unsigned j = 0; j < step->key_count && count < COUNT_OF(keys); j++)
            if (model_verb_has(step->verb, VERB_WRITES) && can_read(client, step->keys[j]))
                keys[count++] = step->keys[j];
    }
    return count > 1 ? keys[turn % count]
                     : dataset.databases[0].first + turn % dataset.databases[0].hot_count;
}

void onlooker_look(struct client *client)
{
    static unsigned turn;
    struct step *step = dataset_read_step(VERB_READ, next_key(client, turn++));
    (client->speaks_resp ? commands_run_step : native_run_step)(client, step, 0);
}
