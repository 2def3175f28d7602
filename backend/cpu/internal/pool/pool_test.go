package pool

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

type job func(member int)

func (j job) Work(member int) { j(member) }

func TestConcurrentTeamsDoEachTaskOnce(t *testing.T) {
	var group sync.WaitGroup
	for members := range 5 {
		group.Go(func() {
			var team Team
			for tasks := range 200 {
				done := make([]int, tasks)
				err := team.Run(job(func(member int) {
					for task, ok := team.Next(member); ok; task, ok = team.Next(member) {
						done[task]++
						runtime.Gosched()
					}
				}), tasks, members)
				for task, times := range done {
					if err != nil || times != 1 {
						t.Errorf("task %d of %d was done %d times: %v", task, tasks, times, err)
					}
				}
			}
		})
	}
	group.Wait()
}

// meet returns a job in which no member goes on until two have come.
func meet(then func(member int)) Job {
	var arrived sync.WaitGroup
	arrived.Add(2)
	return job(func(member int) {
		arrived.Done()
		arrived.Wait()
		then(member)
	})
}

func TestAPanicInAHelperIsAnError(t *testing.T) {
	var team Team
	err := team.Run(meet(func(member int) {
		if member == 1 {
			panic("broken")
		}
	}), 2, 2)
	if err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("Run gave %v", err)
	}
	if err := team.Run(meet(func(int) {}), 2, 2); err != nil {
		t.Errorf("the next job failed too: %v", err)
	}
}

func TestIdleHelpersSleepAndWakeForWork(t *testing.T) {
	for _, h := range helpers(1) {
		for !h.called.asleep.Load() {
			runtime.Gosched()
		}
	}
	var team Team
	var worked atomic.Int32
	if err := team.Run(meet(func(int) { worked.Add(1) }), 2, 2); err != nil || worked.Load() != 2 {
		t.Errorf("%d members worked: %v", worked.Load(), err)
	}
}
