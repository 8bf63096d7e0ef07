/* Tells that the machine at a socket's other end has vanished. Any thread.
 *
 * Keep-alives alone don't: they pause while sent bytes are unacknowledged, and the kernel then tries for a
 * quarter of an hour. TCP_USER_TIMEOUT does, but also ends a peer that merely reads nothing for that long. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Whether nothing has come for that long, although the kernel has asked more than once. */
static inline bool tcp_is_silent(int socket, uint32_t silence_ms)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_last_ack_recv >= silence_ms && info.tcpi_last_data_recv >= silence_ms &&
           (info.tcpi_retransmits > 1 || info.tcpi_probes > 1);
}
