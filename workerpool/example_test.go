package workerpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"cloud.google.com/go/pubsub/v2"

	"github.com/jaguchi/jaguchi/workerpool"
)

func Example() {
	// An emulator holding the messages "0", "1" and "2". In production the
	// subscriber comes from pubsub.NewClient, and ctx from signal.NotifyContext.
	queue := newQueue(3, plain)
	defer queue.close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	results := make(chan string)
	go func() {
		defer stop()
		for range 3 {
			fmt.Println(<-results)
		}
	}()

	err := workerpool.Run(ctx, queue.subscriber(), func(_ context.Context, m *pubsub.Message) error {
		if string(m.Data) == "0" {
			return workerpool.Permanent(errors.New("nothing to do"))
		}
		results <- "finished job " + string(m.Data)
		return nil
	}, workerpool.Options{
		MaxJobs: 3,
		OnPermanent: func(_ context.Context, m *pubsub.Message, err error) error {
			results <- fmt.Sprintf("gave up on job %s: %v", m.Data, err)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// gave up on job 0: nothing to do
	// finished job 1
	// finished job 2
}
