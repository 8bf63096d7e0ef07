#include "commands/command_index.h"

#include "base/hints.h"
#include "base/require.h"
#include "commands/native.h"

enum { NAME_BYTES_MIN = 3, PLACE_BITS = 10, PLACE_COUNT = 1 << PLACE_BITS };

static struct place {
    uint64_t start;
    const struct command *command;
} places[PLACE_COUNT];

static const struct command *listed[PLACE_COUNT / 2];
static size_t listed_count;

static struct table {
    const struct command *rows;
    unsigned count, first_number;
} tables[24];
static size_t table_count;

static const struct command *numbered[COMMAND_NUMBERS_MAX];
static unsigned numbered_count;

/* The first eight bytes of a name of three or more, as one number. Setting bit 5 of each makes capital
 * letters small, and turns no other byte into a letter. */
static uint64_t start_in_lower_case(struct bytes name)
{
    uint16_t first_two;
    memcpy(&first_two, name.data, sizeof first_two);
    uint64_t start = first_two | (uint32_t)name.data[2] << 16 | 0x202020;
    for (size_t i = NAME_BYTES_MIN; i < MIN(name.length, sizeof start); i++)
        start |= (uint64_t)(name.data[i] | 0x20) << 8 * i;
    return start;
}

static size_t first_place(uint64_t start)
{
    return start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACE_BITS);
}

static void number_rows(const struct command *commands)
{
    require(table_count < COUNT_OF(tables));
    struct table *table = &tables[table_count++];
    *table = (struct table){.rows = commands, .first_number = numbered_count};
    for (; commands[table->count].name[0]; table->count++) {
        require(numbered_count < COUNT_OF(numbered));
        numbered[numbered_count++] = &commands[table->count];
    }
    for (unsigned i = 0; i < table->count; i++)
        if (commands[i].subcommands)
            number_rows(commands[i].subcommands);
}

void command_index_add(const struct command *commands)
{
    number_rows(commands);
    for (const struct command *command = commands; command->name[0]; command++) {
        require(listed_count < COUNT_OF(listed) && strlen(command->name) >= NAME_BYTES_MIN);
        require(command->keys.last != 1 || !(command->blocking || *command->keys.keyword));
        uint64_t start = start_in_lower_case(bytes_of_string(command->name));
        size_t place = first_place(start);
        while (places[place].command)
            place = (place + 1) % PLACE_COUNT;
        places[place] = (struct place){start, command};
        listed[listed_count++] = command;
    }
}

/* Before the constructors that add others. */
__attribute__((constructor(101))) static void add_commands_on_data(void)
{
    command_index_add(COMMANDS);
    number_rows(NATIVE_ADMIN_COMMANDS);
}

unsigned command_index_number(const struct command *command)
{
    for (const struct table *table = tables;; table++) {
        uintptr_t place = ((uintptr_t)command - (uintptr_t)table->rows) / sizeof *command;
        if (likely(place < table->count))
            return table->first_number + (unsigned)place;
        require(table + 1 < tables + table_count);
    }
}

const struct command *command_index_numbered(unsigned number)
{
    return number < numbered_count ? numbered[number] : NULL;
}

const struct command *command_index_find(struct bytes name)
{
    if (name.length < NAME_BYTES_MIN)
        return NULL;
    uint64_t start = start_in_lower_case(name);
    for (size_t place = first_place(start); places[place].command; place = (place + 1) % PLACE_COUNT)
        if (places[place].start == start &&
            (name.length < sizeof start || resp_argument_is(name, places[place].command->name)))
            return places[place].command;
    return NULL;
}

const struct command *command_index_find_subcommand(const struct command *command, struct bytes name)
{
    size_t prefix_length = strlen(command->name) + strlen("|");
    for (const struct command *each = command->subcommands; each && each->name[0]; each++)
        if (resp_argument_is(name, each->name + prefix_length))
            return each;
    return NULL;
}

const struct command *command_index_resolve(struct bytes name, struct bytes arguments)
{
    const struct command *command = command_index_find(name);
    return command && command->subcommands && arguments.length > 0
               ? command_index_find_subcommand(command, resp_arguments_take(&arguments))
               : command;
}

size_t command_index_count(void)
{
    return listed_count;
}

const struct command *command_index_at(size_t place)
{
    return listed[place];
}
