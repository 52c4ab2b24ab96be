/* Starts a program with pipes on its standard input and output. */
#include "machine/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

child start_child(char *const *command, int error_descriptor) {
    int input[2], output[2];
    pid_t id;
    if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) || (id = fork()) < 0) {
        perror(command[0]);
        exit(EXIT_FAILURE);
    }
    if (id == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* emulators would leave huge ones */
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(error_descriptor, STDERR_FILENO);
        execvp(command[0], command);
        perror(command[0]);
        _exit(EXIT_FAILURE);
    }
    close(input[0]);
    close(output[1]);
    signal(SIGPIPE, SIG_IGN); /* a dead child shows as a failed read */
    return (child){id, fdopen(input[1], "w"), fdopen(output[0], "r")};
}

bool finish_child(child *process) {
    int status;
    fclose(process->input);
    fclose(process->output);
    return waitpid(process->id, &status, 0) == process->id && status == 0;
}
