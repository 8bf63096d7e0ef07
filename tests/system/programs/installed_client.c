/* A user's first program, in the C that C++ shares. Usage: installed_client PORT */
#include <baton/baton.h>

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    baton_connection *connection = NULL;
    const char *value = NULL;
    size_t length = 0;

    int status = baton_connect(&connection, NULL, argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0, NULL, 60000);
    if (status == BATON_OK)
        status = baton_put(connection, "greeting", 8, "hello", 5);
    if (status == BATON_OK)
        status = baton_get(connection, "greeting", 8, &value, &length);

    if (status == BATON_OK)
        printf("%.*s\n", (int)length, value);
    else
        fprintf(stderr, "%s\n", baton_error(connection));
    baton_close(connection);
    return status == BATON_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
