/* Serves one backend, from the greeting until it hangs up. */
#ifndef GPUCOUNT_SERVICE_CONNECTION_H
#define GPUCOUNT_SERVICE_CONNECTION_H

/* Answers one backend until it leaves or breaks the protocol, then frees all that it held and closes the socket. */
void serve_connection(int socket);

#endif
