/* system.h on Linux and macOS. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "generated.h"
#include "system.h"

enum { MOST_VARIABLES = 1024, LAUNCH_WAIT_MS = 1000 };
#ifdef __APPLE__
extern char ***_NSGetEnviron(void);
#define environ (*_NSGetEnviron())
#else
extern char **environ;
#endif

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

void sleep_ms(int milliseconds) { usleep(1000 * milliseconds); }
bool thread_start(Thread *thread, void *(*run)(void *), void *with) { return !pthread_create(thread, NULL, run, with); }
void thread_join(Thread thread) { pthread_join(thread, NULL); }
uintptr_t this_thread(void) { return (uintptr_t)pthread_self(); }
uint64_t this_process(void) { return getpid(); }
void mutex_init(Mutex *mutex) { pthread_mutex_init(mutex, NULL); }
void mutex_lock(Mutex *mutex) { pthread_mutex_lock(mutex); }
void mutex_unlock(Mutex *mutex) { pthread_mutex_unlock(mutex); }

Socket socket_open(uint16_t port) {
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    Socket made = socket(AF_INET, SOCK_STREAM, 0);
    fcntl(made, F_SETFD, FD_CLOEXEC);
    fcntl(made, F_SETFL, O_NONBLOCK);
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
#ifdef SO_NOSIGPIPE
    setsockopt(made, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
#endif
    if (!connect(made, (struct sockaddr *)&to, sizeof to) || errno == EINPROGRESS) return made;
    socket_close(made);
    return NO_SOCKET;
}

void socket_close(Socket socket) {
    if (socket != NO_SOCKET) close(socket);
}

static long moved(long count) { return count > 0 ? count : count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1; }
long socket_send(Socket to, const void *bytes, size_t count) { return moved(send(to, bytes, count, MSG_NOSIGNAL)); }
long socket_receive(Socket from, void *bytes, size_t count) { return moved(recv(from, bytes, count, 0)); }

void socket_wait(Socket socket, bool to_receive, bool to_send, int milliseconds) {
    poll(&(struct pollfd){socket, (to_receive ? POLLIN : 0) | (to_send ? POLLOUT : 0), 0}, 1, milliseconds);
}

size_t read_file(const char *path, void *bytes, size_t room) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return 0;
    long count = read(file, bytes, room);
    close(file);
    return count > 0 ? count : 0;
}

size_t read_launch_file(char *bytes, size_t room) {
    char path[4096];
    const char *folder = getenv("HOME");
    return folder && snprintf(path, sizeof path, "%s/" LAUNCH_FILE, folder) > 0 ? read_file(path, bytes, room) : 0;
}

bool launch(char **words) {
    char *variables[MOST_VARIABLES + 1] = {0};
    int count = 0;
    for (char **one = environ; *one && count < MOST_VARIABLES; one++) /* a host's own libraries would break Python's */
        if (strncmp(*one, "LD_", 3) && strncmp(*one, "DYLD_", 5)) variables[count++] = *one;
    pid_t child;
    int status = 0;
    if (posix_spawn(&child, words[0], NULL, NULL, words, variables)) return false;
    for (int waited = 0; waited < LAUNCH_WAIT_MS && !waitpid(child, &status, WNOHANG); waited += 10) sleep_ms(10);
    return !status;
}
