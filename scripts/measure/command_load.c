/* command_load PORT COUNT GROUP [-- GROUP]...      GROUP is CONNECTIONS DEPTH WORD...
 *
 * A load of any Redis command, cheap enough that the server is mostly the slower side. Each group sends its
 * command COUNT times in all, DEPTH at a time on each connection. With a DEPTH of 0, each connection sends it
 * once, and then awaits COUNT messages. A word that ends in @N gets a number below N there: each of them once
 * in N commands, in a scrambled order. An error, a null or an empty array ends the run. An inline command
 * in AFTER_EACH_PIPELINE follows each DEPTH of them, and doesn't count. */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "common/resp_element.h"

enum { DIGITS = 10, NUMBERS_MAX = 8, READ_BYTES = 256 * KIB, EVENTS_MAX = 128, PATIENCE_MS = 60000 };

struct group {
    uint64_t depth, sent;
    struct buffer command;
    size_t number_count;
    struct {
        size_t offset;
        uint64_t limit;
    } numbers[NUMBERS_MAX];
};

struct client {
    int socket;
    struct group *group;
    uint64_t awaited_replies, awaited_members;
    struct buffer input;
};

struct load {
    uint16_t port;
    uint64_t count;
    const char *after_each_pipeline;
    int poller;
    size_t busy_clients;
    struct buffer output;
};

/* Each round has another order, or memory would be read in the order in which it was allocated. */
static uint64_t scrambled(uint64_t index, uint64_t limit)
{
    static const uint64_t primes[] = {2654435761, 2246822519, 3266489917, 668265263, 374761393};
    uint64_t round = index / limit;
    return (index % limit * primes[round % COUNT_OF(primes)] + round) % limit;
}

static void append_command(struct buffer *output, const struct group *group, uint64_t index)
{
    size_t start = output->length;
    buffer_append_needed(output, buffer_bytes(&group->command));
    for (size_t i = 0; i < group->number_count; i++) {
        uint8_t *digit = output->data + start + group->numbers[i].offset + DIGITS;
        for (uint64_t number = scrambled(index, group->numbers[i].limit); number; number /= 10)
            *--digit = (uint8_t)('0' + number % 10);
    }
}

static void send_commands(struct load *load, struct client *client, uint64_t count)
{
    buffer_clear(&load->output);
    for (uint64_t i = 0; i < count; i++)
        append_command(&load->output, client->group, client->group->sent++);
    bool has_after = load->after_each_pipeline && *load->after_each_pipeline;
    if (has_after)
        buffer_printf(&load->output, "%s\r\n", load->after_each_pipeline);
    if (write(client->socket, load->output.data, load->output.length) != (ssize_t)load->output.length)
        err(3, "sending");
    client->awaited_replies = count + has_after;
}

static void send_next(struct load *load, struct client *client)
{
    const struct group *group = client->group;
    if (group->depth && group->sent < load->count)
        send_commands(load, client, MIN(group->depth, load->count - group->sent));
    else
        load->busy_clients--;
}

static void receive(struct client *client)
{
    struct buffer *input = &client->input;
    buffer_need(input, READ_BYTES);
    ssize_t length = read(client->socket, input->data + input->length, READ_BYTES);
    if (length <= 0)
        errx(3, "the server closed a connection");
    struct bytes rest = bytes_of(input->data, input->length + (size_t)length);
    while (rest.length) {
        struct resp_element element = {0};
        enum resp_element_type type = resp_element_parse(rest, &element);
        if (type == RESP_ELEMENT_INCOMPLETE)
            break;
        if (type == RESP_ELEMENT_MALFORMED || type == RESP_ELEMENT_ERROR || type == RESP_ELEMENT_NULL ||
            (type == RESP_ELEMENT_ARRAY && element.members == 0) || client->awaited_replies == 0)
            errx(3, "the server answered %.*s", (int)MIN(element.length, 200), rest.data);
        client->awaited_members += element.members - (uint64_t)(client->awaited_members > 0);
        client->awaited_replies -= client->awaited_members == 0;
        rest = bytes_of(rest.data + element.length, rest.length - element.length);
    }
    memmove(input->data, rest.data, rest.length);
    input->length = rest.length;
}

static void connect_client(struct load *load, struct client *client)
{
    struct sockaddr_in address = {AF_INET, htons(load->port), {htonl(INADDR_LOOPBACK)}, {0}};
    client->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (client->socket < 0 || connect(client->socket, (struct sockaddr *)&address, sizeof address) ||
        setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        epoll_ctl(load->poller, EPOLL_CTL_ADD, client->socket, &(struct epoll_event){EPOLLIN, {client}}))
        err(3, "connecting");
    if (client->group->depth == 0) {
        for (send_commands(load, client, 1); client->awaited_replies;)
            receive(client);
        client->awaited_replies = load->count;
    }
}

static void compose_command(struct group *group, char **words, size_t count)
{
    buffer_printf(&group->command, "*%zu\r\n", count);
    for (size_t i = 0; i < count; i++) {
        const char *mark = strrchr(words[i], '@');
        int length = (int)(mark ? (size_t)(mark - words[i]) : strlen(words[i]));
        buffer_printf(&group->command, "$%d\r\n%.*s", length + (mark ? DIGITS : 0), length, words[i]);
        if (mark) {
            uint64_t limit = strtoull(mark + 1, NULL, 10);
            if (group->number_count == NUMBERS_MAX || limit == 0 || limit > UINT32_MAX)
                errx(2, "too many numbers, or one out of range, at %s", words[i]);
            group->numbers[group->number_count].offset = group->command.length;
            group->numbers[group->number_count++].limit = limit;
            buffer_printf(&group->command, "%0*d", DIGITS, 0);
        }
        buffer_printf(&group->command, "\r\n");
    }
}

/* Connects each group's clients, and adds them to `clients`, an array of pointers. */
static void start_groups(struct load *load, char **words, struct buffer *clients)
{
    while (*words) {
        size_t count = 0;
        while (words[count] && strcmp(words[count], "--") != 0)
            count++;
        uint64_t connections = count < 3 ? 0 : strtoull(words[0], NULL, 10);
        if (connections == 0)
            errx(2, "a group is CONNECTIONS DEPTH WORD...");
        struct group *group = memory_need(sizeof *group);
        group->depth = strtoull(words[1], NULL, 10);
        compose_command(group, words + 2, count - 2);
        for (; connections; connections--) {
            struct client *client = memory_need(sizeof *client);
            client->group = group;
            connect_client(load, client);
            buffer_append_needed(clients, bytes_of(&client, sizeof(struct client *)));
        }
        words += count + (words[count] != NULL);
    }
}

static void run(struct load *load, struct client **clients, size_t client_count)
{
    load->busy_clients = client_count;
    for (size_t i = 0; i < client_count; i++)
        if (clients[i]->group->depth)
            send_next(load, clients[i]);
    while (load->busy_clients) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(load->poller, events, EVENTS_MAX, PATIENCE_MS);
        if (count <= 0)
            errx(3, "the server stopped answering");
        for (int i = 0; i < count; i++) {
            struct client *client = events[i].data.ptr;
            receive(client);
            if (client->awaited_replies == 0)
                send_next(load, client);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 6)
        errx(2, "usage: PORT COUNT CONNECTIONS DEPTH WORD... [-- CONNECTIONS DEPTH WORD...]...");
    static struct buffer clients;
    static struct load load;
    load = (struct load){.port = (uint16_t)strtoul(argv[1], NULL, 10),
                         .count = MAX(strtoull(argv[2], NULL, 10), 1),
                         .after_each_pipeline = getenv("AFTER_EACH_PIPELINE"),
                         .poller = epoll_create1(0)};
    start_groups(&load, argv + 3, &clients);

    uint64_t start_ns = clock_monotonic_ns(), start_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    run(&load, (struct client **)clients.data, clients.length / sizeof(struct client *));
    printf("{\"ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64 "}\n", clock_monotonic_ns() - start_ns,
           clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns);
    return 0;
}
