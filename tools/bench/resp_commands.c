#include "bench/resp_commands.h"

#define KEY_HEADER "$16\r\n"
#define FIELD_FORMAT "$5\r\n%05u\r\n"
#define LITERAL(text) bytes_of(text, sizeof(text) - 1)

enum {
    FIELD_ARGUMENT_BYTES = sizeof "$5\r\n00000\r\n" - 1,
    KEY_ARGUMENT_BYTES = sizeof KEY_HEADER - 1 + ROW_KEY_BYTES + 2,
    VALUE_FRAMING_BYTES = RESP_SIZE_LINE_BYTES + 2,
    COMMAND_FRAMING_BYTES = 64 /* its name, its options, and the count of its arguments */
};

void resp_commands_init(struct resp_commands *commands, const struct load_options *options,
                        const struct rows *rows)
{
    *commands = (struct resp_commands){.options = options, .rows = rows};
    commands->value_header_length = (size_t)snprintf(commands->value_header, sizeof commands->value_header,
                                                     "$%u\r\n", options->value_bytes);
    for (uint32_t i = 0; i < 2 * options->fields; i++)
        buffer_printf(&commands->field_names, FIELD_FORMAT, i % options->fields);
    require(!commands->field_names.failed);
}

void resp_commands_free(struct resp_commands *commands)
{
    buffer_free(&commands->field_names);
}

/* Each of the put functions writes at `at`, where there is room, and returns the end. */

static inline uint8_t *put_key(const struct resp_commands *commands, uint8_t *at, uint32_t row)
{
    at = bytes_copy(at, LITERAL(KEY_HEADER));
    rows_write_key(commands->rows, row, at);
    return bytes_copy(at + ROW_KEY_BYTES, LITERAL("\r\n"));
}

static inline uint8_t *put_value(const struct resp_commands *commands, uint8_t *at, uint64_t row,
                                 unsigned version)
{
    /* A copy of fixed size is a single instruction; the value overwrites the excess. */
    memcpy(at, commands->value_header, sizeof commands->value_header);
    at += commands->value_header_length;
    rows_write_value(commands->rows, row, version, at);
    return bytes_copy(at + commands->rows->value_bytes, LITERAL("\r\n"));
}

static uint8_t *put_name(uint8_t *at, const char *name, size_t arguments)
{
    return at + snprintf((char *)at, COMMAND_FRAMING_BYTES, "*%zu\r\n$%zu\r\n%s\r\n", arguments + 1,
                         strlen(name), name);
}

static uint8_t *put_one_row(const struct resp_commands *commands, uint8_t *at,
                            const struct transaction *transaction)
{
    uint32_t row = transaction->operations[0].row;
    switch (transaction->kind) {
    case TRANSACTION_READ:
        return put_key(commands, bytes_copy(at, LITERAL("*2\r\n$3\r\nGET\r\n")), row);
    case TRANSACTION_WRITE:
        at = put_key(commands, bytes_copy(at, LITERAL("*3\r\n$3\r\nSET\r\n")), row);
        return put_value(commands, at, row, transaction->version);
    case TRANSACTION_INSERT:
    case TRANSACTION_UPDATE:
        at = put_key(commands, bytes_copy(at, LITERAL("*4\r\n$3\r\nSET\r\n")), row);
        at = put_value(commands, at, row, transaction->version);
        return bytes_copy(at, transaction->kind == TRANSACTION_INSERT ? LITERAL("$2\r\nNX\r\n")
                                                                      : LITERAL("$2\r\nXX\r\n"));
    default:
        return put_key(commands, bytes_copy(at, LITERAL("*2\r\n$3\r\nDEL\r\n")), row);
    }
}

static uint8_t *put_many_rows(const struct resp_commands *commands, uint8_t *at,
                              const struct transaction *transaction)
{
    static const char *const names[] = {
        [TRANSACTION_READ] = "MGET",  [TRANSACTION_INSERT] = "MSETNX", [TRANSACTION_UPDATE] = "MSET",
        [TRANSACTION_WRITE] = "MSET", [TRANSACTION_DELETE] = "DEL",    [TRANSACTION_PURGE] = "DEL",
        [TRANSACTION_AUDIT] = "MGET", [TRANSACTION_SUM] = "MGET"};
    bool has_values = transaction_writes_values(transaction);
    at = put_name(at, names[transaction->kind], (size_t)transaction->count * (has_values ? 2 : 1));
    for (uint32_t i = 0; i < transaction->count; i++) {
        at = put_key(commands, at, transaction->operations[i].row);
        if (has_values)
            at = put_value(commands, at, transaction->operations[i].row, transaction->version);
    }
    return at;
}

static uint8_t *put_field_names(const struct resp_commands *commands, uint8_t *at, size_t first, size_t count)
{
    return bytes_copy(at, bytes_of(commands->field_names.data + first * FIELD_ARGUMENT_BYTES,
                                   count * FIELD_ARGUMENT_BYTES));
}

static uint8_t *put_hash(const struct resp_commands *commands, uint8_t *at,
                         const struct transaction *transaction)
{
    const struct load_options *options = commands->options;
    uint32_t row = transaction->operations[0].row;
    if (transaction->kind == TRANSACTION_READ) {
        at = put_key(commands, put_name(at, "HMGET", 1 + (size_t)options->fields_read), row);
        return put_field_names(commands, at, row % options->fields, options->fields_read);
    }
    at = put_key(commands, put_name(at, "HSET", 1 + 2 * (size_t)options->fields), row);
    for (uint32_t field = 0; field < options->fields; field++) {
        at = put_field_names(commands, at, field, 1);
        at = put_value(commands, at, (uint64_t)row * options->fields + field, transaction->version);
    }
    return at;
}

static uint8_t *put_number_command(const struct resp_commands *commands, uint8_t *at, const char *name,
                                   uint32_t row, int amount)
{
    char digits[RESP_SIZE_LINE_BYTES];
    int length = snprintf(digits, sizeof digits, "%d", amount);
    at = put_key(commands, put_name(at, name, 2), row);
    return at + snprintf((char *)at, COMMAND_FRAMING_BYTES, "$%d\r\n%s\r\n", length, digits);
}

static uint8_t *put_transfer(const struct resp_commands *commands, uint8_t *at,
                             const struct transaction *transaction)
{
    at = put_name(at, "MULTI", 0);
    at = put_number_command(commands, at, "INCRBY", transaction->operations[0].row, -transaction->amount);
    at = put_number_command(commands, at, "INCRBY", transaction->operations[1].row, transaction->amount);
    return put_name(at, "EXEC", 0);
}

static uint8_t *put_increment(const struct resp_commands *commands, uint8_t *at,
                              const struct transaction *transaction)
{
    at = bytes_copy(at, LITERAL("*1\r\n$5\r\nMULTI\r\n"));
    for (uint32_t i = 0; i < transaction->count; i++)
        at = put_key(commands, bytes_copy(at, LITERAL("*2\r\n$4\r\nINCR\r\n")),
                     transaction->operations[i].row);
    return bytes_copy(at, LITERAL("*1\r\n$4\r\nEXEC\r\n"));
}

uint32_t resp_commands_write(const struct resp_commands *commands, const struct transaction *transaction,
                             struct buffer *output)
{
    const struct load_options *options = commands->options;
    bool is_multi = transaction->kind == TRANSACTION_TRANSFER || transaction->kind == TRANSACTION_INCREMENT;
    uint32_t count = is_multi ? 4 : 1;
    size_t value_bytes =
        transaction_writes_values(transaction) ? VALUE_FRAMING_BYTES + options->value_bytes : 0;
    uint8_t *at = buffer_reserve(output, count * COMMAND_FRAMING_BYTES +
                                             transaction->count * (KEY_ARGUMENT_BYTES + value_bytes) +
                                             options->fields * (FIELD_ARGUMENT_BYTES + value_bytes));
    if (!at)
        return count;

    if (transaction->kind == TRANSACTION_TRANSFER)
        at = put_transfer(commands, at, transaction);
    else if (transaction->kind == TRANSACTION_INCREMENT)
        at = put_increment(commands, at, transaction);
    else if (options->workload == LOAD_COUNTERS && transaction_writes_values(transaction))
        at = put_number_command(commands, at, "SET", transaction->operations[0].row, 0);
    else if (options->workload == LOAD_TRANSFER && transaction_writes_values(transaction))
        at = put_number_command(commands, at, "SET", transaction->operations[0].row, ACCOUNT_OPENING_BALANCE);
    else if (options->fields && transaction->kind != TRANSACTION_PURGE)
        at = put_hash(commands, at, transaction);
    else if (transaction->count > 1 || transaction->kind == TRANSACTION_SUM)
        at = put_many_rows(commands, at, transaction);
    else
        at = put_one_row(commands, at, transaction);
    output->length = (size_t)(at - output->data);
    return count;
}
