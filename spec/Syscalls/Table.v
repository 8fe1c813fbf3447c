(** The system-call table. A call with no row gives ENOSYS. *)

From Amphibox.Spec.Syscalls Require Export Linux.
#[local] Open Scope string_scope.
#[local] Open Scope Z_scope.
#[local] Open Scope list_scope.

Definition inside number name := Build_row number name Inside.
Definition refused number name error := Build_row number name (Refused error).
Definition variant := Build_form.
Definition variants number name forms := Build_row number name (Routed forms).
Definition routed number name arguments result :=
  variants number name [variant name arguments result].
Definition forwarded number name arguments result private_result :=
  Build_row number name (Forwarded private_result [variant name arguments result]).
Definition service number name arguments result :=
  Build_row number name (Service [variant name arguments result]).

Definition size := Length transfer_limit.
Definition one_of bits := Flags (any_of bits) 0.
Definition never_follow := Constant AT_SYMLINK_NOFOLLOW.

(** No set-user-id or set-group-id bit: such a file would act outside, as the caller. *)
Definition mode := Masked (any_of [ACCESSPERMS; S_ISVTX]).

Definition writing_flags := any_of [O_WRONLY; O_RDWR; O_CREAT; O_TRUNC].
Definition open_flags :=
  Flags (any_of [writing_flags; O_EXCL; O_APPEND; O_NONBLOCK; O_DIRECTORY; O_SYNC; O_PATH])
        (any_of [O_NOFOLLOW; O_NOCTTY; O_CLOEXEC]).

Definition descriptor_limit := 1024.

Definition transfers :=
  [ routed 0 "read" [Descriptor Read; OutBuffer 2 Bytes; size] (AtMostArgument 2);
    routed 1 "write" [Descriptor Write; InBuffer 2; size] (AtMostArgument 2);
    routed 17 "pread64" [Descriptor Read; OutBuffer 2 Bytes; size; Word] (AtMostArgument 2);
    routed 18 "pwrite64" [Descriptor Write; InBuffer 2; size; Word] (AtMostArgument 2);
    routed 8 "lseek" [Descriptor Read; Word; Integer] (AtMost long_max);
    routed 217 "getdents64" [Descriptor Read; OutBuffer 2 DirectoryRecords; size]
      (AtMostArgument 2);
    routed 7 "poll" [PollRecords 1; Length descriptor_limit; Integer] (AtMostArgument 1);
    routed 77 "ftruncate" [Descriptor Write; Word] Zero;
    forwarded 74 "fsync" [Descriptor Read] Zero 0;
    forwarded 75 "fdatasync" [Descriptor Read] Zero 0;
    forwarded 73 "flock" [Descriptor Read; one_of [LOCK_SH; LOCK_EX; LOCK_NB; LOCK_UN]] Zero 0;
    forwarded 221 "fadvise64" [Descriptor Read; Word; Word; Integer] Zero 0;
    forwarded 285 "fallocate"
      [Descriptor Write; one_of [FALLOC_FL_KEEP_SIZE; FALLOC_FL_PUNCH_HOLE]; Word; Word]
      Zero (- EOPNOTSUPP);
    inside 19 "readv"; inside 20 "writev"; inside 295 "preadv"; inside 296 "pwritev";
    inside 271 "ppoll"; inside 23 "select"; inside 270 "pselect6" ].

Definition descriptors :=
  [ routed 3 "close" [Descriptor Read] Closes;
    variants 72 "fcntl"
      [ variant "get_flags" [Descriptor Read; Command F_GETFL] (AtMost int_max);
        variant "set_flags"
          [Descriptor Read; Command F_SETFL; Masked (any_of [O_APPEND; O_NONBLOCK])] Zero;
        variant "get_lock" [Descriptor Read; Command F_GETLK; InOutStruct flock] Zero;
        variant "set_lock" [Descriptor Read; Command F_SETLK; InStruct flock] Zero;
        variant "await_lock" [Descriptor Read; Command F_SETLKW; InStruct flock] Zero ];
    variants 16 "ioctl"
      [ variant "get_terminal" [Descriptor Read; Command TCGETS; OutStruct termios] Zero;
        variant "set_terminal" [Descriptor Write; Command TCSETS; InStruct termios] Zero;
        variant "drain_terminal" [Descriptor Write; Command TCSETSW; InStruct termios] Zero;
        variant "flush_terminal" [Descriptor Write; Command TCSETSF; InStruct termios] Zero;
        variant "window_size" [Descriptor Read; Command TIOCGWINSZ; OutStruct winsize] Zero;
        variant "bytes_waiting" [Descriptor Read; Command FIONREAD; OutStruct byte_count] Zero ];
    inside 32 "dup"; inside 33 "dup2"; inside 292 "dup3"; inside 436 "close_range";
    inside 22 "pipe"; inside 293 "pipe2" ].

Definition names :=
  [ routed 257 "openat" [Base; Path Entry (ChangeIf 2 writing_flags); open_flags; mode] Creates;
    routed 258 "mkdirat" [Base; Path Entry Change; mode] Zero;
    routed 259 "mknodat"
      [Base; Path Entry Change; Masked (any_of [S_IFIFO; ACCESSPERMS]); Constant 0] Zero;
    routed 263 "unlinkat" [Base; Path Removal Change; one_of [AT_REMOVEDIR]] Zero;
    routed 316 "renameat2"
      [Base; Path Removal Change; Base; Path Removal Change; one_of [RENAME_NOREPLACE]] Zero;
    (* A second name for a read-only file, in a read-write grant, would make it writable. *)
    routed 265 "linkat" [Base; Path Entry Change; Base; Path Entry Change; Constant 0] Zero;
    routed 266 "symlinkat" [Text; Base; Path Entry Change] Zero;
    routed 267 "readlinkat" [Base; Path Entry Read; OutBuffer 3 LinkTarget; Length text_limit]
      (AtMostArgument 3);
    inside 2 "open"; inside 85 "creat"; inside 83 "mkdir"; inside 133 "mknod";
    inside 87 "unlink"; inside 84 "rmdir"; inside 82 "rename"; inside 264 "renameat";
    inside 86 "link"; inside 88 "symlink"; inside 89 "readlink"; inside 79 "getcwd";
    inside 80 "chdir"; inside 81 "fchdir" ].

Definition attributes :=
  [ routed 262 "newfstatat" [Base; Path Entry Read; OutStruct stat; never_follow] Zero;
    routed 5 "fstat" [Descriptor Read; OutStruct stat] Zero;
    routed 138 "fstatfs" [Descriptor Read; OutStruct statfs] Zero;
    routed 439 "faccessat2"
      [ Base; Path Entry (ChangeIf 2 W_OK); one_of [R_OK; W_OK; X_OK];
        Flags AT_EACCESS AT_SYMLINK_NOFOLLOW ] Zero;
    routed 268 "fchmodat" [Base; Path Object Change; mode] Zero;
    routed 91 "fchmod" [Descriptor Change; mode] Zero;
    routed 260 "fchownat" [Base; Path Entry Change; Integer; Integer; never_follow] Zero;
    routed 93 "fchown" [Descriptor Change; Integer; Integer] Zero;
    variants 280 "utimensat"
      [ variant "utimensat" [Base; Path Entry Change; InStruct file_times; never_follow] Zero;
        variant "futimens" [Descriptor Change; Constant 0; InStruct file_times; Constant 0] Zero ];
    routed 95 "umask" [Masked ACCESSPERMS] (AtMost ACCESSPERMS);
    inside 4 "stat"; inside 6 "lstat"; inside 137 "statfs"; inside 21 "access";
    inside 269 "faccessat"; inside 90 "chmod"; inside 92 "chown"; inside 94 "lchown";
    inside 76 "truncate"; inside 132 "utime"; inside 235 "utimes";
    refused 188 "setxattr" EOPNOTSUPP; refused 189 "lsetxattr" EOPNOTSUPP;
    refused 190 "fsetxattr" EOPNOTSUPP; refused 191 "getxattr" EOPNOTSUPP;
    refused 192 "lgetxattr" EOPNOTSUPP; refused 193 "fgetxattr" EOPNOTSUPP;
    refused 194 "listxattr" EOPNOTSUPP; refused 195 "llistxattr" EOPNOTSUPP;
    refused 196 "flistxattr" EOPNOTSUPP ].

Definition memory :=
  [ inside 12 "brk"; inside 9 "mmap"; inside 11 "munmap"; inside 10 "mprotect";
    inside 25 "mremap"; inside 28 "madvise"; inside 26 "msync" ].

Definition signals :=
  [ inside 13 "rt_sigaction"; inside 14 "rt_sigprocmask"; inside 15 "rt_sigreturn";
    inside 127 "rt_sigpending"; inside 130 "rt_sigsuspend"; inside 131 "sigaltstack";
    inside 34 "pause"; inside 62 "kill"; inside 200 "tkill"; inside 234 "tgkill" ].

(** The masks keep the clock's number small: a negative one names another process or a device. *)
Definition time :=
  [ routed 228 "clock_gettime" [Flags 7 0; OutStruct timespec] Zero;
    routed 230 "clock_nanosleep"
      [Flags 1 0; Constant TIMER_ABSTIME; InStruct timespec; Constant 0] Zero;
    routed 38 "setitimer" [Command ITIMER_REAL; InStruct itimerval; OutStruct itimerval] Zero;
    forwarded 36 "getitimer" [Command ITIMER_REAL; OutStruct itimerval] Zero 0;
    inside 229 "clock_getres"; inside 96 "gettimeofday"; inside 201 "time";
    inside 35 "nanosleep"; inside 37 "alarm"; inside 100 "times"; inside 98 "getrusage" ].

Definition process :=
  [ routed 102 "getuid" [] (AtMost id_max);
    routed 104 "getgid" [] (AtMost id_max);
    inside 107 "geteuid"; inside 108 "getegid"; inside 118 "getresuid"; inside 120 "getresgid";
    inside 115 "getgroups"; inside 105 "setuid"; inside 106 "setgid"; inside 117 "setresuid";
    inside 119 "setresgid"; inside 39 "getpid"; inside 110 "getppid"; inside 186 "gettid";
    inside 111 "getpgrp"; inside 121 "getpgid"; inside 124 "getsid"; inside 60 "exit";
    inside 231 "exit_group"; inside 61 "wait4"; inside 158 "arch_prctl"; inside 157 "prctl";
    inside 218 "set_tid_address"; inside 273 "set_robust_list"; inside 202 "futex";
    inside 24 "sched_yield"; inside 204 "sched_getaffinity"; inside 97 "getrlimit";
    inside 160 "setrlimit"; inside 302 "prlimit64"; inside 63 "uname"; inside 99 "sysinfo";
    inside 318 "getrandom";
    refused 56 "clone" ENOSYS; refused 57 "fork" ENOSYS; refused 58 "vfork" ENOSYS;
    refused 59 "execve" ENOSYS;
    refused 41 "socket" EAFNOSUPPORT; refused 53 "socketpair" EAFNOSUPPORT;
    refused 101 "ptrace" EPERM; refused 161 "chroot" EPERM; refused 165 "mount" EPERM;
    refused 166 "umount2" EPERM; refused 169 "reboot" EPERM; refused 164 "settimeofday" EPERM;
    refused 227 "clock_settime" EPERM; refused 170 "sethostname" EPERM; refused 172 "iopl" EPERM;
    refused 173 "ioperm" EPERM ].

Definition services :=
  [ (* Once the program has failed: what it wanted of a path that it was denied, and the path. *)
    service 512 "report_denial" [Integer; Text] Zero;
    (* Which of the signals that Linux may send are to be passed in, and which ignored. *)
    service 513 "watch_signals" [Word; Word] Zero;
    (* Every reply lists the signals that have come. This call has no other purpose. *)
    service 514 "collect_signals" [] Zero;
    (* Bytes of the manifest's Nth trusted file, from an offset. The runtime hashes them. *)
    service 515 "read_trusted" [Integer; OutBuffer 2 Bytes; size; Word] (AtMostArgument 2) ].

Definition table : list row :=
  transfers ++ descriptors ++ names ++ attributes ++ memory ++ signals ++ time ++ process
  ++ services.
