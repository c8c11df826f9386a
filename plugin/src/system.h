/* What differs between Windows and the other systems: time, threads, sockets, files and starting a program. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#ifdef _WIN32
#include <winsock2.h>
typedef SOCKET Socket;
typedef HANDLE Thread;
typedef SRWLOCK Mutex;
#else
#include <pthread.h>
typedef int Socket;
typedef pthread_t Thread;
typedef pthread_mutex_t Mutex;
#endif
#define NO_SOCKET ((Socket)-1)

double seconds(void);
void sleep_ms(int milliseconds);

bool thread_start(Thread *thread, void *(*run)(void *), void *argument);
void thread_join(Thread thread);
uintptr_t this_thread(void);
uint64_t this_process(void);
void mutex_init(Mutex *mutex);
void mutex_lock(Mutex *mutex);
void mutex_unlock(Mutex *mutex);

/* It begins to connect to loopback. No call on it ever blocks. */
Socket socket_open(uint16_t port);
void socket_close(Socket socket);
/* These two give the count of bytes that were moved, or -1 if the other end has gone. */
long socket_send(Socket socket, const void *bytes, size_t count);
long socket_receive(Socket socket, void *bytes, size_t count);
void socket_wait(Socket socket, bool to_receive, bool to_send, int milliseconds);

/* These two read up to `room` bytes, and give their count. A path is in UTF-8. */
size_t read_file(const char *path, void *bytes, size_t room);
size_t read_launch_file(char *bytes, size_t room);
/* `words` ends with NULL. On Windows the first is the program, and the second is its whole command line. */
bool launch(char **words);
