#include "base/team.h"

#include "base/numbers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { IDLE_SECONDS = 2 };

typedef struct loop {
    team_task task;
    void *context;
    size_t parts;
    size_t seats;
    atomic_size_t claimed;

    /* The rest is under the team's lock. */
    struct loop *next;
    size_t seats_taken;
    size_t helping;
    pthread_cond_t left;
    size_t failed_part;
    stoker_status status;
    stoker_error *error;
} loop;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t called;
    loop *open;
    size_t free_seats; /* in the open loops */
    size_t idle;       /* helpers that have no seat, including those that are starting */
} team;

static void found_team(void) {
    pthread_mutex_init(&team.lock, NULL);
    pthread_cond_init(&team.called, NULL);
    team.open = NULL;
    team.free_seats = 0;
    team.idle = 0;
}

static void found_first_team(void) {
    found_team();
    pthread_atfork(NULL, NULL, found_team);
}

/* Parts are claimed in order, so all those below one that fails have begun, and will end. */
static void work(loop *self, size_t seat) {
    stoker_error error;
    for (size_t part; (part = atomic_fetch_add(&self->claimed, 1)) < self->parts;) {
        const stoker_status status = self->task(self->context, part, seat, &error);
        if (status != STOKER_OK) {
            atomic_store(&self->claimed, self->parts);
            pthread_mutex_lock(&team.lock);
            if (part < self->failed_part) {
                self->failed_part = part;
                self->status = status;
                *self->error = error;
            }
            pthread_mutex_unlock(&team.lock);
        }
    }
}

/* Under the lock. NULL after a long time without a free seat. */
static loop *await_seat(void) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += IDLE_SECONDS;
    bool waiting = true;
    while (team.free_seats == 0 && waiting) {
        waiting = pthread_cond_timedwait(&team.called, &team.lock, &until) != ETIMEDOUT;
    }
    loop *found = team.open;
    while (found && found->seats_taken == found->seats) {
        found = found->next;
    }
    return found;
}

static void *help(void *unused) {
    pthread_mutex_lock(&team.lock);
    for (loop *job; (job = await_seat());) {
        const size_t seat = job->seats_taken++;
        team.free_seats--;
        team.idle--;
        job->helping++;
        pthread_mutex_unlock(&team.lock);
        work(job, seat);
        pthread_mutex_lock(&team.lock);
        team.idle++;
        if (--job->helping == 0) {
            pthread_cond_signal(&job->left);
        }
    }
    team.idle--;
    pthread_mutex_unlock(&team.lock);
    return unused;
}

static void open_loop(loop *self) {
    pthread_mutex_lock(&team.lock);
    self->next = team.open;
    team.open = self;
    team.free_seats += self->seats - 1;
    for (pthread_t helper;
         team.idle < team.free_seats && pthread_create(&helper, NULL, help, NULL) == 0;) {
        pthread_detach(helper);
        team.idle++;
    }
    pthread_mutex_unlock(&team.lock);
    for (size_t seat = 1; seat < self->seats; seat++) {
        pthread_cond_signal(&team.called);
    }
}

/* Waits only for helpers that have a seat, so one that is slow to wake delays nothing. */
static void close_loop(loop *self) {
    pthread_mutex_lock(&team.lock);
    loop **link = &team.open;
    while (*link != self) {
        link = &(*link)->next;
    }
    *link = self->next;
    team.free_seats -= self->seats - self->seats_taken;
    while (self->helping > 0) {
        pthread_cond_wait(&self->left, &team.lock);
    }
    pthread_mutex_unlock(&team.lock);
}

stoker_status team_run(size_t threads, size_t parts, team_task task, void *context,
                       stoker_error *error) {
    static pthread_once_t founded = PTHREAD_ONCE_INIT;
    pthread_once(&founded, found_first_team);
    loop self = {.task = task,
                 .context = context,
                 .parts = parts,
                 .seats = MIN(MIN(threads, parts), TEAM_MOST_THREADS),
                 .seats_taken = 1,
                 .failed_part = parts,
                 .error = error};
    if (self.seats <= 1) {
        work(&self, 0);
        return self.status;
    }
    pthread_cond_init(&self.left, NULL);
    open_loop(&self);
    work(&self, 0);
    close_loop(&self);
    pthread_cond_destroy(&self.left);
    return self.status;
}
