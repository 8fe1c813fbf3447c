/* The system-call table. Generated from spec/Syscalls by `make generate`: do not edit. */

#ifndef AMPHIBOX_SYSCALL_TABLE_H
#define AMPHIBOX_SYSCALL_TABLE_H

#include <stdint.h>

#define DESCRIPTOR_LIMIT 1024
#define FIRST_SERVICE 512

#define RIGHT_READ 1
#define RIGHT_WRITE 2
#define RIGHT_CHANGE 4
#define RIGHT_SOCKET 8
#define RIGHT_LISTEN 16
#define RIGHT_CONNECT 32

enum form_name {
    FORM_READ,
    FORM_WRITE,
    FORM_CLOSE,
    FORM_FSTAT,
    FORM_POLL,
    FORM_LSEEK,
    FORM_GET_TERMINAL,
    FORM_SET_TERMINAL,
    FORM_DRAIN_TERMINAL,
    FORM_FLUSH_TERMINAL,
    FORM_AWAIT_TERMINAL,
    FORM_DISCARD_TERMINAL,
    FORM_WINDOW_SIZE,
    FORM_BYTES_WAITING,
    FORM_PREAD64,
    FORM_PWRITE64,
    FORM_READV,
    FORM_WRITEV,
    FORM_SOCKET_TCP,
    FORM_SOCKET_UDP,
    FORM_SOCKET_TCP6,
    FORM_SOCKET_UDP6,
    FORM_SOCKET_UNIX,
    FORM_CONNECT,
    FORM_SEND,
    FORM_SEND_TO,
    FORM_RECVFROM,
    FORM_SHUTDOWN,
    FORM_BIND,
    FORM_LISTEN,
    FORM_GETSOCKNAME,
    FORM_SET_REUSE_ADDRESS,
    FORM_SET_KEEP_ALIVE,
    FORM_SET_SEND_BUFFER,
    FORM_SET_RECEIVE_BUFFER,
    FORM_SET_LINGER,
    FORM_SET_NO_DELAY,
    FORM_SET_KEEP_IDLE,
    FORM_SET_KEEP_INTERVAL,
    FORM_SET_KEEP_COUNT,
    FORM_SET_ONLY_INET6,
    FORM_GET_ERROR,
    FORM_GET_FLAGS,
    FORM_SET_FLAGS,
    FORM_GET_LOCK,
    FORM_SET_LOCK,
    FORM_FLOCK,
    FORM_FSYNC,
    FORM_FDATASYNC,
    FORM_FTRUNCATE,
    FORM_FCHMOD,
    FORM_FCHOWN,
    FORM_UMASK,
    FORM_GETUID,
    FORM_GETGID,
    FORM_FSTATFS,
    FORM_READAHEAD,
    FORM_GETDENTS64,
    FORM_FADVISE64,
    FORM_CLOCK_GETTIME,
    FORM_OPENAT,
    FORM_MKDIRAT,
    FORM_MKNODAT,
    FORM_FCHOWNAT,
    FORM_NEWFSTATAT,
    FORM_UNLINKAT,
    FORM_LINKAT,
    FORM_SYMLINKAT,
    FORM_READLINKAT,
    FORM_FCHMODAT,
    FORM_UTIMENSAT,
    FORM_FUTIMENS,
    FORM_FALLOCATE,
    FORM_ACCEPT4,
    FORM_PREADV,
    FORM_PWRITEV,
    FORM_SYNCFS,
    FORM_RENAMEAT2,
    FORM_FACCESSAT2,
    FORM_REPORT_DENIAL,
    FORM_WATCH_SIGNALS,
    FORM_COLLECT_SIGNALS,
    FORM_READ_TRUSTED,
    FORM_REPORT_MEMORY_LIMIT,
    FORM_READ_START,
    FORM_REPORT_EVIDENCE,
    FORM_DEBUG,
    FORM_REPORT_COUNTS,
    FORM_AWAIT_EVENTS,
    FORM_INTERRUPT_CALL,
    FORM_SUSPEND,
    FORM_START_HOST_PROCESS,
    FORM_TAKE_HOST_PIPE,
    FORM_COUNT
};

/* The runtime defines a handler for each row that is inside or routed. */
int64_t call_read(const uint64_t *argument);
int64_t call_write(const uint64_t *argument);
int64_t call_open(const uint64_t *argument);
int64_t call_close(const uint64_t *argument);
int64_t call_stat(const uint64_t *argument);
int64_t call_fstat(const uint64_t *argument);
int64_t call_lstat(const uint64_t *argument);
int64_t call_poll(const uint64_t *argument);
int64_t call_lseek(const uint64_t *argument);
int64_t call_mmap(const uint64_t *argument);
int64_t call_mprotect(const uint64_t *argument);
int64_t call_munmap(const uint64_t *argument);
int64_t call_brk(const uint64_t *argument);
int64_t call_rt_sigaction(const uint64_t *argument);
int64_t call_rt_sigprocmask(const uint64_t *argument);
int64_t call_rt_sigreturn(const uint64_t *argument);
int64_t call_ioctl(const uint64_t *argument);
int64_t call_pread64(const uint64_t *argument);
int64_t call_pwrite64(const uint64_t *argument);
int64_t call_readv(const uint64_t *argument);
int64_t call_writev(const uint64_t *argument);
int64_t call_access(const uint64_t *argument);
int64_t call_pipe(const uint64_t *argument);
int64_t call_select(const uint64_t *argument);
int64_t call_sched_yield(const uint64_t *argument);
int64_t call_mremap(const uint64_t *argument);
int64_t call_msync(const uint64_t *argument);
int64_t call_mincore(const uint64_t *argument);
int64_t call_madvise(const uint64_t *argument);
int64_t call_shmget(const uint64_t *argument);
int64_t call_shmat(const uint64_t *argument);
int64_t call_shmctl(const uint64_t *argument);
int64_t call_dup(const uint64_t *argument);
int64_t call_dup2(const uint64_t *argument);
int64_t call_pause(const uint64_t *argument);
int64_t call_nanosleep(const uint64_t *argument);
int64_t call_getitimer(const uint64_t *argument);
int64_t call_alarm(const uint64_t *argument);
int64_t call_setitimer(const uint64_t *argument);
int64_t call_getpid(const uint64_t *argument);
int64_t call_sendfile(const uint64_t *argument);
int64_t call_socket(const uint64_t *argument);
int64_t call_connect(const uint64_t *argument);
int64_t call_accept(const uint64_t *argument);
int64_t call_sendto(const uint64_t *argument);
int64_t call_recvfrom(const uint64_t *argument);
int64_t call_sendmsg(const uint64_t *argument);
int64_t call_recvmsg(const uint64_t *argument);
int64_t call_shutdown(const uint64_t *argument);
int64_t call_bind(const uint64_t *argument);
int64_t call_listen(const uint64_t *argument);
int64_t call_getsockname(const uint64_t *argument);
int64_t call_getpeername(const uint64_t *argument);
int64_t call_socketpair(const uint64_t *argument);
int64_t call_setsockopt(const uint64_t *argument);
int64_t call_getsockopt(const uint64_t *argument);
int64_t call_clone(const uint64_t *argument);
int64_t call_fork(const uint64_t *argument);
int64_t call_vfork(const uint64_t *argument);
int64_t call_execve(const uint64_t *argument);
int64_t call_exit(const uint64_t *argument);
int64_t call_wait4(const uint64_t *argument);
int64_t call_kill(const uint64_t *argument);
int64_t call_uname(const uint64_t *argument);
int64_t call_semget(const uint64_t *argument);
int64_t call_semop(const uint64_t *argument);
int64_t call_semctl(const uint64_t *argument);
int64_t call_shmdt(const uint64_t *argument);
int64_t call_fcntl(const uint64_t *argument);
int64_t call_flock(const uint64_t *argument);
int64_t call_fsync(const uint64_t *argument);
int64_t call_fdatasync(const uint64_t *argument);
int64_t call_truncate(const uint64_t *argument);
int64_t call_ftruncate(const uint64_t *argument);
int64_t call_getdents(const uint64_t *argument);
int64_t call_getcwd(const uint64_t *argument);
int64_t call_chdir(const uint64_t *argument);
int64_t call_fchdir(const uint64_t *argument);
int64_t call_rename(const uint64_t *argument);
int64_t call_mkdir(const uint64_t *argument);
int64_t call_rmdir(const uint64_t *argument);
int64_t call_creat(const uint64_t *argument);
int64_t call_link(const uint64_t *argument);
int64_t call_unlink(const uint64_t *argument);
int64_t call_symlink(const uint64_t *argument);
int64_t call_readlink(const uint64_t *argument);
int64_t call_chmod(const uint64_t *argument);
int64_t call_fchmod(const uint64_t *argument);
int64_t call_chown(const uint64_t *argument);
int64_t call_fchown(const uint64_t *argument);
int64_t call_lchown(const uint64_t *argument);
int64_t call_umask(const uint64_t *argument);
int64_t call_gettimeofday(const uint64_t *argument);
int64_t call_getrlimit(const uint64_t *argument);
int64_t call_getrusage(const uint64_t *argument);
int64_t call_sysinfo(const uint64_t *argument);
int64_t call_times(const uint64_t *argument);
int64_t call_getuid(const uint64_t *argument);
int64_t call_getgid(const uint64_t *argument);
int64_t call_setuid(const uint64_t *argument);
int64_t call_setgid(const uint64_t *argument);
int64_t call_geteuid(const uint64_t *argument);
int64_t call_getegid(const uint64_t *argument);
int64_t call_setpgid(const uint64_t *argument);
int64_t call_getppid(const uint64_t *argument);
int64_t call_getpgrp(const uint64_t *argument);
int64_t call_setsid(const uint64_t *argument);
int64_t call_setreuid(const uint64_t *argument);
int64_t call_setregid(const uint64_t *argument);
int64_t call_getgroups(const uint64_t *argument);
int64_t call_setgroups(const uint64_t *argument);
int64_t call_setresuid(const uint64_t *argument);
int64_t call_getresuid(const uint64_t *argument);
int64_t call_setresgid(const uint64_t *argument);
int64_t call_getresgid(const uint64_t *argument);
int64_t call_getpgid(const uint64_t *argument);
int64_t call_setfsuid(const uint64_t *argument);
int64_t call_setfsgid(const uint64_t *argument);
int64_t call_getsid(const uint64_t *argument);
int64_t call_capget(const uint64_t *argument);
int64_t call_capset(const uint64_t *argument);
int64_t call_rt_sigpending(const uint64_t *argument);
int64_t call_rt_sigtimedwait(const uint64_t *argument);
int64_t call_rt_sigqueueinfo(const uint64_t *argument);
int64_t call_rt_sigsuspend(const uint64_t *argument);
int64_t call_sigaltstack(const uint64_t *argument);
int64_t call_utime(const uint64_t *argument);
int64_t call_mknod(const uint64_t *argument);
int64_t call_personality(const uint64_t *argument);
int64_t call_statfs(const uint64_t *argument);
int64_t call_fstatfs(const uint64_t *argument);
int64_t call_getpriority(const uint64_t *argument);
int64_t call_setpriority(const uint64_t *argument);
int64_t call_sched_setparam(const uint64_t *argument);
int64_t call_sched_getparam(const uint64_t *argument);
int64_t call_sched_setscheduler(const uint64_t *argument);
int64_t call_sched_getscheduler(const uint64_t *argument);
int64_t call_sched_get_priority_max(const uint64_t *argument);
int64_t call_sched_get_priority_min(const uint64_t *argument);
int64_t call_sched_rr_get_interval(const uint64_t *argument);
int64_t call_mlock(const uint64_t *argument);
int64_t call_munlock(const uint64_t *argument);
int64_t call_mlockall(const uint64_t *argument);
int64_t call_munlockall(const uint64_t *argument);
int64_t call_prctl(const uint64_t *argument);
int64_t call_arch_prctl(const uint64_t *argument);
int64_t call_setrlimit(const uint64_t *argument);
int64_t call_sync(const uint64_t *argument);
int64_t call_gettid(const uint64_t *argument);
int64_t call_tkill(const uint64_t *argument);
int64_t call_time(const uint64_t *argument);
int64_t call_futex(const uint64_t *argument);
int64_t call_sched_setaffinity(const uint64_t *argument);
int64_t call_sched_getaffinity(const uint64_t *argument);
int64_t call_epoll_create(const uint64_t *argument);
int64_t call_getdents64(const uint64_t *argument);
int64_t call_set_tid_address(const uint64_t *argument);
int64_t call_semtimedop(const uint64_t *argument);
int64_t call_timer_create(const uint64_t *argument);
int64_t call_timer_settime(const uint64_t *argument);
int64_t call_timer_gettime(const uint64_t *argument);
int64_t call_timer_getoverrun(const uint64_t *argument);
int64_t call_timer_delete(const uint64_t *argument);
int64_t call_clock_gettime(const uint64_t *argument);
int64_t call_clock_getres(const uint64_t *argument);
int64_t call_clock_nanosleep(const uint64_t *argument);
int64_t call_exit_group(const uint64_t *argument);
int64_t call_epoll_wait(const uint64_t *argument);
int64_t call_epoll_ctl(const uint64_t *argument);
int64_t call_tgkill(const uint64_t *argument);
int64_t call_utimes(const uint64_t *argument);
int64_t call_waitid(const uint64_t *argument);
int64_t call_inotify_init(const uint64_t *argument);
int64_t call_inotify_add_watch(const uint64_t *argument);
int64_t call_inotify_rm_watch(const uint64_t *argument);
int64_t call_openat(const uint64_t *argument);
int64_t call_mkdirat(const uint64_t *argument);
int64_t call_mknodat(const uint64_t *argument);
int64_t call_fchownat(const uint64_t *argument);
int64_t call_futimesat(const uint64_t *argument);
int64_t call_newfstatat(const uint64_t *argument);
int64_t call_unlinkat(const uint64_t *argument);
int64_t call_renameat(const uint64_t *argument);
int64_t call_linkat(const uint64_t *argument);
int64_t call_symlinkat(const uint64_t *argument);
int64_t call_readlinkat(const uint64_t *argument);
int64_t call_fchmodat(const uint64_t *argument);
int64_t call_faccessat(const uint64_t *argument);
int64_t call_pselect6(const uint64_t *argument);
int64_t call_ppoll(const uint64_t *argument);
int64_t call_set_robust_list(const uint64_t *argument);
int64_t call_get_robust_list(const uint64_t *argument);
int64_t call_splice(const uint64_t *argument);
int64_t call_tee(const uint64_t *argument);
int64_t call_vmsplice(const uint64_t *argument);
int64_t call_utimensat(const uint64_t *argument);
int64_t call_epoll_pwait(const uint64_t *argument);
int64_t call_signalfd(const uint64_t *argument);
int64_t call_timerfd_create(const uint64_t *argument);
int64_t call_eventfd(const uint64_t *argument);
int64_t call_fallocate(const uint64_t *argument);
int64_t call_timerfd_settime(const uint64_t *argument);
int64_t call_timerfd_gettime(const uint64_t *argument);
int64_t call_accept4(const uint64_t *argument);
int64_t call_signalfd4(const uint64_t *argument);
int64_t call_eventfd2(const uint64_t *argument);
int64_t call_epoll_create1(const uint64_t *argument);
int64_t call_dup3(const uint64_t *argument);
int64_t call_pipe2(const uint64_t *argument);
int64_t call_inotify_init1(const uint64_t *argument);
int64_t call_preadv(const uint64_t *argument);
int64_t call_pwritev(const uint64_t *argument);
int64_t call_rt_tgsigqueueinfo(const uint64_t *argument);
int64_t call_recvmmsg(const uint64_t *argument);
int64_t call_prlimit64(const uint64_t *argument);
int64_t call_sendmmsg(const uint64_t *argument);
int64_t call_getcpu(const uint64_t *argument);
int64_t call_process_vm_readv(const uint64_t *argument);
int64_t call_process_vm_writev(const uint64_t *argument);
int64_t call_renameat2(const uint64_t *argument);
int64_t call_getrandom(const uint64_t *argument);
int64_t call_memfd_create(const uint64_t *argument);
int64_t call_execveat(const uint64_t *argument);
int64_t call_membarrier(const uint64_t *argument);
int64_t call_mlock2(const uint64_t *argument);
int64_t call_copy_file_range(const uint64_t *argument);
int64_t call_preadv2(const uint64_t *argument);
int64_t call_pwritev2(const uint64_t *argument);
int64_t call_statx(const uint64_t *argument);
int64_t call_pidfd_send_signal(const uint64_t *argument);
int64_t call_pidfd_open(const uint64_t *argument);
int64_t call_clone3(const uint64_t *argument);
int64_t call_close_range(const uint64_t *argument);
int64_t call_openat2(const uint64_t *argument);
int64_t call_faccessat2(const uint64_t *argument);
int64_t call_epoll_pwait2(const uint64_t *argument);

#endif
