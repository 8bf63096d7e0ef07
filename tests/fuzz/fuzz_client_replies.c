/* Whatever bytes a node sends, in whatever pieces, libbaton calls back each operation exactly once.
 * The first byte sets the size of the pieces. */
#include "client/connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/require.h"

enum { CONNECTIONS = 3, OPERATIONS_EACH = BATON_BLOCK_IDS + 6 };

struct operation {
    int calls;
    uint8_t checksum; /* reading the data shows that it is there */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void on_result(const baton_result *result, void *context)
{
    struct operation *operation = context;
    operation->calls++;
    for (size_t i = 0; i < result->length; i++)
        operation->checksum ^= ((const uint8_t *)result->data)[i];
}

static void define_and_send(baton_connection *connection, struct operation *operations)
{
    for (size_t i = 0; i < OPERATIONS_EACH; i++)
        require(baton_read(connection, NULL, "k", 1, BATON_COMMITTED, on_result, &operations[i]) == BATON_OK);
    require(baton_send(connection) == BATON_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    baton_connection *connections[CONNECTIONS] = {baton_connection_create(0)};
    require(baton_connection_adopt(connections[0], (struct baton_transport){.descriptor = ends[0]}) ==
            BATON_OK);
    struct operation operations[CONNECTIONS][OPERATIONS_EACH] = {0};
    for (size_t i = 0; i < CONNECTIONS; i++) {
        require(i == 0 || baton_share(&connections[i], connections[0]) == BATON_OK);
        define_and_send(connections[i], operations[i]);
    }
    /* Replies to a connection that has closed take a path of their own. */
    baton_close(connections[CONNECTIONS - 1]);

    size_t piece = size ? 1 + (size_t)data[0] * data[0] : 1;
    for (size_t at = 1; at < size; at += piece) {
        send(ends[1], data + at, MIN(piece, size - at), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (baton_process(connections[0]) != BATON_OK)
            break;
    }
    close(ends[1]);

    for (size_t i = 0; i < CONNECTIONS - 1; i++) {
        baton_poll(connections[i], BATON_ALL, BATON_FOREVER);
        require(baton_pending(connections[i]) == 0);
        baton_close(connections[i]);
    }
    for (size_t i = 0; i < CONNECTIONS; i++)
        for (size_t j = 0; j < OPERATIONS_EACH; j++)
            require(operations[i][j].calls == 1);
    return 0;
}
