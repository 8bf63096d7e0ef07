#include "bench/resp_link.h"

#include "base/memory.h"
#include "bench/resp_commands.h"
#include "bench/resp_dial.h"
#include "common/resp_element.h"

#include <errno.h>
#include <stdlib.h>

struct resp_link {
    struct link link;
    struct baton_transport transport;
    struct resp_commands commands;
    struct transaction_queue started; /* in the order in which their replies come */
    struct buffer output;
    size_t output_sent;
    struct buffer input;
};

static struct resp_link *resp_link_of(const struct link *link)
{
    return CONTAINER_OF(link, struct resp_link, link);
}

static void drop_front(struct buffer *buffer, size_t count)
{
    if (count == 0)
        return;
    buffer->length -= count;
    memmove(buffer->data, buffer->data + count, buffer->length);
}

static bool fail_with_loss(struct failure *failure, const char *cause)
{
    return failure_set(failure, "the connection to the server was lost: %s", cause);
}

static void start(struct link *link, struct transaction *transaction)
{
    struct resp_link *resp = resp_link_of(link);
    transaction->progress.awaited = resp_commands_write(&resp->commands, transaction, &resp->output);
    STAILQ_INSERT_TAIL(&resp->started, transaction, queue);
}

static bool send_output(struct link *link, struct failure *failure)
{
    struct resp_link *resp = resp_link_of(link);
    if (resp->output.failed)
        return failure_set(failure, "no memory for so many requests in flight; lower -t or -p");
    if (resp->output_sent == resp->output.length)
        return true;

    ssize_t count = baton_transport_send(&resp->transport, resp->output.data + resp->output_sent,
                                         resp->output.length - resp->output_sent);
    if (count < 0)
        return errno == EAGAIN || fail_with_loss(failure, resp_dial_explain(&resp->transport));
    resp->output_sent += (size_t)count;
    if (resp->output_sent >= resp->output.length - resp->output_sent) {
        drop_front(&resp->output, resp->output_sent);
        resp->output_sent = 0;
    }
    return true;
}

static struct pollfd awaited_events(const struct link *link)
{
    const struct resp_link *resp = resp_link_of(link);
    return (struct pollfd){.fd = resp->transport.descriptor,
                           .events = resp->output.length ? POLLIN | POLLOUT : POLLIN};
}

/* ---- Checking replies ---- */

/* The elements of the replies to MULTI, INCR, INCR and EXEC. An empty text stands for any. */
static const struct {
    enum resp_element_type type;
    char text[sizeof "QUEUED"];
    size_t length;
} INCREMENT_REPLIES[] = {{RESP_ELEMENT_STATUS, "OK", 2},     {RESP_ELEMENT_STATUS, "QUEUED", 6},
                         {RESP_ELEMENT_STATUS, "QUEUED", 6}, {RESP_ELEMENT_ARRAY, "2", 1},
                         {RESP_ELEMENT_INTEGER, "", 0},      {RESP_ELEMENT_INTEGER, "", 0}};

static bool adds_up_values(const struct transaction *transaction)
{
    return transaction->kind == TRANSACTION_AUDIT || transaction->kind == TRANSACTION_SUM;
}

static uint32_t values_expected(const struct link *link, const struct transaction *transaction)
{
    if (transaction->kind == TRANSACTION_INCREMENT)
        return COUNT_OF(INCREMENT_REPLIES);
    if (transaction->kind != TRANSACTION_READ && !adds_up_values(transaction))
        return 0;
    return link->options->fields ? link->options->fields_read : transaction->count;
}

static void check_value(struct link *link, struct transaction *transaction, enum resp_element_type type,
                        struct bytes text)
{
    uint32_t nth = transaction->progress.read++;
    const struct operation *operation = &transaction->operations[MIN(nth, transaction->count - 1)];
    if (unlikely(type != RESP_ELEMENT_BULK))
        link_blame_wrong(link, operation,
                         type == RESP_ELEMENT_NULL ? "no such row" : "the reply is not a value");
    else if (adds_up_values(transaction))
        link_add_balance(link, operation, text, &transaction->progress.balances[0]);
    else if (!link->options->fields)
        link_check_value(link, operation, text);
    else if (!rows_value_is_right(link->rows, resp_commands_field_id(link->options, operation->row, nth),
                                  transaction->version, text))
        link_blame_wrong(link, operation, "wrong value in a field");
}

static void check_acknowledgement(struct link *link, struct transaction *transaction,
                                  enum resp_element_type type, struct bytes text)
{
    const struct operation *first = &transaction->operations[0];
    enum transaction_kind kind = transaction->kind;
    if (likely(type == RESP_ELEMENT_STATUS) && kind != TRANSACTION_DELETE)
        return;

    int64_t number = type == RESP_ELEMENT_INTEGER ? resp_element_size(text, BATON_VALUE_BYTES_MAX) : 0;
    if (type == RESP_ELEMENT_BULK)
        link_blame_wrong(link, first, "a value came in reply to a write");
    else if (kind == TRANSACTION_INSERT && number == 0)
        link_blame(link, first, OUTCOME_FAILED, bytes_of_string("the key exists"));
    else if (type == RESP_ELEMENT_NULL || (kind == TRANSACTION_DELETE && number != transaction->count))
        link_blame_wrong(link, first, "no such row");
}

static void check_increment(struct link *link, struct transaction *transaction, enum resp_element_type type,
                            struct bytes text)
{
    link->counters.increments += type == RESP_ELEMENT_INTEGER;
    uint32_t nth = transaction->progress.read++;
    bool is_right = nth < COUNT_OF(INCREMENT_REPLIES) && type == INCREMENT_REPLIES[nth].type &&
                    (INCREMENT_REPLIES[nth].length == 0 ||
                     bytes_equal(text, bytes_of(INCREMENT_REPLIES[nth].text, INCREMENT_REPLIES[nth].length)));
    /* After an error, the replies have another shape. */
    if (unlikely(!is_right) && transaction->outcome == OUTCOME_DONE)
        link_blame_wrong(link, &transaction->operations[0],
                         "the replies are not OK, QUEUED, QUEUED and two numbers");
}

static bool opens_with(struct bytes error, const char *prefix)
{
    return bytes_equal(bytes_of(error.data, MIN(error.length, strlen(prefix))), bytes_of_string(prefix));
}

__attribute__((cold)) static void on_error(struct link *link, struct transaction *transaction,
                                           struct bytes error)
{
    bool is_temporary =
        opens_with(error, "LOADING ") || opens_with(error, "BUSY ") || opens_with(error, "TRYAGAIN ");
    link->was_redirected |=
        opens_with(error, "MOVED ") || opens_with(error, "ASK ") || opens_with(error, "CROSSSLOT ");
    link_blame(link, &transaction->operations[0], is_temporary ? OUTCOME_RETRY : OUTCOME_FAILED, error);
}

static void on_element(struct resp_link *resp, struct transaction *transaction, enum resp_element_type type,
                       const struct resp_element *element)
{
    struct link *link = &resp->link;
    uint32_t expected = values_expected(link, transaction);
    if (type == RESP_ELEMENT_ARRAY)
        transaction->progress.awaited += (uint32_t)element->members;
    if (unlikely(type == RESP_ELEMENT_ERROR))
        on_error(link, transaction, element->text);
    else if (transaction->kind == TRANSACTION_INCREMENT)
        check_increment(link, transaction, type, element->text);
    else if (type != RESP_ELEMENT_ARRAY && expected)
        check_value(link, transaction, type, element->text);
    else if (type != RESP_ELEMENT_ARRAY)
        check_acknowledgement(link, transaction, type, element->text);
    if (--transaction->progress.awaited > 0)
        return;

    if (unlikely(transaction->progress.read != expected) && transaction->outcome == OUTCOME_DONE)
        link_blame_wrong(link, &transaction->operations[0], "the reply has the wrong number of values");
    if (transaction->kind == TRANSACTION_AUDIT)
        link_check_total(link, transaction, transaction->progress.balances[0]);
    else if (transaction->kind == TRANSACTION_SUM && transaction->outcome == OUTCOME_DONE)
        link->counters.sum += transaction->progress.balances[0];
    STAILQ_REMOVE_HEAD(&resp->started, queue);
    link_finish(link, transaction);
}

static bool handle_input(struct resp_link *resp, struct failure *failure)
{
    for (struct bytes rest = buffer_bytes(&resp->input);;) {
        struct resp_element element = {0};
        enum resp_element_type type = resp_element_parse(rest, &element);
        if (type == RESP_ELEMENT_INCOMPLETE) {
            drop_front(&resp->input, resp->input.length - rest.length);
            return true;
        }
        if (unlikely(type == RESP_ELEMENT_MALFORMED))
            return failure_set(failure, "the server's reply is not RESP");
        if (unlikely(STAILQ_EMPTY(&resp->started)))
            return failure_set(failure, "the server sent a reply to no request");
        on_element(resp, STAILQ_FIRST(&resp->started), type, &element);
        rest = bytes_of(rest.data + element.length, rest.length - element.length);
    }
}

static bool receive(struct link *link, struct failure *failure)
{
    struct resp_link *resp = resp_link_of(link);
    uint8_t *room = buffer_reserve(&resp->input, BATON_RECEIVE_BYTES_MIN);
    if (!room)
        return failure_set(failure, "no memory for the server's replies");
    ssize_t count =
        baton_transport_receive(&resp->transport, room, resp->input.capacity - resp->input.length);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        return fail_with_loss(failure, count ? resp_dial_explain(&resp->transport) : "the server closed it");
    resp->input.length += (size_t)MAX(count, 0);
    return handle_input(resp, failure) && send_output(link, failure);
}

static void close_link(struct link *link)
{
    struct resp_link *resp = resp_link_of(link);
    baton_transport_close(&resp->transport);
    resp_commands_free(&resp->commands);
    buffer_free(&resp->output);
    buffer_free(&resp->input);
    free(resp);
}

struct link *resp_link_open(const struct load_options *options, const struct rows *rows,
                            const baton_options *target, struct failure *failure)
{
    static const struct link_methods methods = {.start = start,
                                                .send = send_output,
                                                .receive = receive,
                                                .awaited_events = awaited_events,
                                                .close = close_link};

    struct baton_transport transport;
    if (!resp_dial(&transport, target, options->timeout_seconds, failure))
        return NULL;
    struct resp_link *resp = memory_need_aligned(sizeof *resp);
    link_init(&resp->link, &methods, options, rows);
    resp->transport = transport;
    resp_commands_init(&resp->commands, options, rows);
    STAILQ_INIT(&resp->started);
    return &resp->link;
}
