/* system.h on Windows. */
#include "generated.h"
#include "system.h"

enum { MOST_CHARACTERS = 8192, LAUNCH_WAIT_MS = 1000 };
typedef wchar_t Wide[MOST_CHARACTERS];

double seconds(void) {
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    return (double)count.QuadPart / rate.QuadPart;
}

void sleep_ms(int milliseconds) { Sleep(milliseconds); }

bool thread_start(Thread *thread, void *(*run)(void *), void *with) {
    WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}); /* the thread is what opens sockets */
    return (*thread = CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void *)run, with, 0, NULL));
}

void thread_join(Thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
    WSACleanup();
}

uintptr_t this_thread(void) { return GetCurrentThreadId(); }
uint64_t this_process(void) { return GetCurrentProcessId(); }
void mutex_init(Mutex *mutex) { InitializeSRWLock(mutex); }
void mutex_lock(Mutex *mutex) { AcquireSRWLockExclusive(mutex); }
void mutex_unlock(Mutex *mutex) { ReleaseSRWLockExclusive(mutex); }

Socket socket_open(uint16_t port) {
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    Socket made = WSASocketW(AF_INET, SOCK_STREAM, 0, NULL, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    ioctlsocket(made, FIONBIO, &(u_long){1});
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, (char *)&(int){1}, sizeof(int));
    if (!connect(made, (struct sockaddr *)&to, sizeof to) || WSAGetLastError() == WSAEWOULDBLOCK) return made;
    socket_close(made);
    return NO_SOCKET;
}

void socket_close(Socket socket) {
    if (socket != NO_SOCKET) closesocket(socket);
}

static long moved(int count) { return count > 0 ? count : count < 0 && WSAGetLastError() == WSAEWOULDBLOCK ? 0 : -1; }
long socket_send(Socket to, const void *bytes, size_t count) { return moved(send(to, bytes, count, 0)); }
long socket_receive(Socket from, void *bytes, size_t count) { return moved(recv(from, bytes, count, 0)); }

void socket_wait(Socket socket, bool to_receive, bool to_send, int milliseconds) {
    WSAPoll(&(WSAPOLLFD){socket, (to_receive ? POLLRDNORM : 0) | (to_send ? POLLWRNORM : 0), 0}, 1, milliseconds);
}

static bool widen(const char *text, Wide wide) {
    return text && MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, MOST_CHARACTERS);
}

static size_t read_wide(const Wide path, void *bytes, size_t room) {
    DWORD count = 0, sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(path, GENERIC_READ, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 0;
    ReadFile(file, bytes, room, &count, NULL);
    CloseHandle(file);
    return count;
}

size_t read_file(const char *path, void *bytes, size_t room) {
    Wide wide;
    return widen(path, wide) ? read_wide(wide, bytes, room) : 0;
}

size_t read_launch_file(char *bytes, size_t room) {
    Wide path;
    DWORD length = ExpandEnvironmentStringsW(L"%USERPROFILE%\\" LAUNCH_FILE, path, MOST_CHARACTERS);
    return length && length <= MOST_CHARACTERS ? read_wide(path, bytes, room) : 0;
}

bool launch(char **words) {
    Wide program, line;
    STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_FORCEOFFFEEDBACK};
    PROCESS_INFORMATION child;
    DWORD status = 0;
    if (!widen(words[0], program) || !widen(words[1], line)) return false;
    if (!CreateProcessW(program, line, NULL, NULL, false, CREATE_NO_WINDOW, NULL, NULL, &start, &child)) return false;
    if (!WaitForSingleObject(child.hProcess, LAUNCH_WAIT_MS)) GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return !status;
}
