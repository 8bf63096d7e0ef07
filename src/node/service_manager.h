/* Tells systemd, or any manager that sets NOTIFY_SOCKET, how the node is doing. Without one these do nothing.
 * Any thread. */
#pragma once

/* Recovery has ended, and requests are served. */
void service_manager_notify_ready(void);
void service_manager_notify_stopping(void);
