/* The child process. It forks a worker for each request, so no shader can affect the next, and none can end it.
 *
 * Usage: shim REPORT_DESCRIPTOR MEMORY_LIMIT, or with no arguments to describe Mesa's operations.
 * A request is a line on standard input. The answer is a line with the worker's wait status. The worker writes its
 * report to the descriptor, and all that Mesa prints goes to standard error.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim.h"

#define MOST_OUTPUT (256 << 20)

/* The limit is on processor time, so a busy machine makes no hang. This one is for a pass that sleeps. */
#define WALL_TIME_FACTOR 10

static void
limit(int resource, rlim_t most)
{
   setrlimit(resource, &(struct rlimit){ most, most });
}

static void
start_timer(int timer, uint64_t milliseconds)
{
   setitimer(timer, &(struct itimerval){ .it_value = { milliseconds / 1000, milliseconds % 1000 * 1000 } }, NULL);
}

static void
work(char *request, rlim_t memory)
{
   prctl(PR_SET_PDEATHSIG, SIGKILL);
   close(STDIN_FILENO);
   dup2(STDERR_FILENO, STDOUT_FILENO);
   limit(RLIMIT_CORE, 0);
   limit(RLIMIT_FSIZE, MOST_OUTPUT);
   if (memory)
      limit(RLIMIT_DATA, memory);

   start_request(request);
   uint64_t milliseconds = read_number();
   start_timer(ITIMER_PROF, milliseconds);
   start_timer(ITIMER_REAL, milliseconds * WALL_TIME_FACTOR);
   run_request();
   fflush(NULL);
   _exit(0);
}

/* Returns the worker's wait status. If irval goes away meanwhile, this process ends, and takes the worker with it. */
static int
serve(char *request, rlim_t memory)
{
   int lifeline[2];
   pid_t worker = pipe(lifeline) ? -1 : fork();
   if (worker < 0) {
      perror("cannot start a worker");
      exit(1);
   }
   if (worker == 0)
      work(request, memory);

   close(lifeline[1]);
   struct pollfd ends[] = { { .fd = lifeline[0] }, { .fd = STDIN_FILENO } };
   while (poll(ends, ARRAY_SIZE(ends), -1) < 0)
      continue;
   if (ends[1].revents)
      kill(worker, SIGKILL);

   int status;
   waitpid(worker, &status, 0);
   close(lifeline[0]);
   return status;
}

int
main(int count, char **arguments)
{
   if (count < 3) {
      describe_operations();
      return 0;
   }

   report = fdopen(atoi(arguments[1]), "a");
   setvbuf(stdout, NULL, _IONBF, 0);
   watch_for_crashes();

   char *request = NULL;
   size_t capacity = 0;
   ssize_t length;
   while ((length = getline(&request, &capacity, stdin)) > 0 && request[length - 1] == '\n') {
      request[length - 1] = 0;
      printf("%d\n", serve(request, strtoull(arguments[2], NULL, 10)));
   }
   free(request);
   return 0;
}
