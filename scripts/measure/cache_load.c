/* cache_load PORT KEYS READS RATE SCAN_PERCENT
 *
 * Uses a server as a cache: it reads keys drawn from a Zipf distribution, and writes each that was missing.
 * That share of the reads is a scan instead, which asks for each of its keys once. It sends RATE reads a
 * second, and prints the hit ratio of the Zipf reads in the second half. Every run draws the same keys. */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "bench/zipf.h"
#include "common/resp_element.h"

enum { BATCH = 200, VALUE_BYTES = 100, READ_BYTES = 64 * KIB };
#define EXPONENT 0.99

struct client {
    int socket;
    struct buffer output, input;
    size_t taken;
};

static void connect_client(struct client *client, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    client->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (client->socket < 0 || connect(client->socket, (struct sockaddr *)&address, sizeof address) ||
        setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        err(3, "connecting");
}

static void send_all(struct client *client)
{
    if (write(client->socket, client->output.data, client->output.length) != (ssize_t)client->output.length)
        err(3, "sending");
    buffer_clear(&client->output);
    buffer_clear(&client->input);
    client->taken = 0;
}

/* False if it is a null. */
static bool take_reply(struct client *client)
{
    for (struct buffer *input = &client->input;;) {
        struct resp_element element = {0};
        struct bytes rest = bytes_of(input->data + client->taken, input->length - client->taken);
        enum resp_element_type type =
            rest.length ? resp_element_parse(rest, &element) : RESP_ELEMENT_INCOMPLETE;
        if (type == RESP_ELEMENT_MALFORMED || type == RESP_ELEMENT_ERROR)
            errx(3, "the server answered %.*s", (int)MIN(rest.length, 200), rest.data);
        if (type != RESP_ELEMENT_INCOMPLETE) {
            client->taken += element.length;
            return type != RESP_ELEMENT_NULL;
        }
        buffer_need(input, READ_BYTES);
        ssize_t length = read(client->socket, input->data + input->length, READ_BYTES);
        if (length <= 0)
            errx(3, "the server closed the connection");
        input->length += (size_t)length;
    }
}

/* Returns how many were there. A scan's keys never are. */
static uint64_t read_through(struct client *client, const uint64_t keys[static BATCH])
{
    for (size_t i = 0; i < BATCH; i++)
        buffer_printf(&client->output, "*2\r\n$3\r\nGET\r\n$16\r\nkey:%012" PRIu64 "\r\n", keys[i]);
    send_all(client);
    uint64_t misses = 0;
    for (size_t i = 0; i < BATCH; i++) {
        if (take_reply(client))
            continue;
        misses++;
        buffer_printf(&client->output, "*3\r\n$3\r\nSET\r\n$16\r\nkey:%012" PRIu64 "\r\n$%d\r\n%*s\r\n",
                      keys[i], VALUE_BYTES, VALUE_BYTES, "");
    }
    send_all(client);
    for (uint64_t i = 0; i < misses; i++)
        take_reply(client);
    return BATCH - misses;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        errx(2, "usage: PORT KEYS READS RATE SCAN_PERCENT");
    uint32_t key_count = (uint32_t)strtoul(argv[2], NULL, 10);
    uint64_t reads = strtoull(argv[3], NULL, 10), rate = MAX(strtoull(argv[4], NULL, 10), 1);
    uint64_t scanned = MIN(strtoull(argv[5], NULL, 10), 99) * BATCH / 100;
    static struct client client;
    connect_client(&client, (uint16_t)strtoul(argv[1], NULL, 10));
    struct zipf zipf;
    zipf_init(&zipf, key_count, EXPONENT);
    struct random random = {0};

    uint64_t start_ns = clock_monotonic_ns(), next_cold_key = key_count, hits = 0, counted = 0;
    for (uint64_t done = 0; done < reads; done += BATCH) {
        struct timespec due = clock_timespec(start_ns + done * NS_PER_SECOND / rate);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        uint64_t keys[BATCH];
        for (size_t i = 0; i < BATCH; i++)
            keys[i] = i < scanned ? next_cold_key++ : zipf_draw(&zipf, &random);
        uint64_t found = read_through(&client, keys);
        hits += done >= reads / 2 ? found : 0;
        counted += done >= reads / 2 ? BATCH - scanned : 0;
    }
    printf("%f\n", (double)hits / (double)MAX(counted, 1));
    return 0;
}
