package model_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/etastream/etastream/model"
)

func ExampleLoad() {
	m, err := model.Load("../schemas/testdata/format1/binary.model")
	if err != nil {
		log.Fatal(err)
	}
	p, err := m.Predict(map[string]any{"a": 0.7, "b": 1, "c": 2.0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Classes(), p.Class, p.Version)
	// Output: [no yes] yes 1
}

func ExampleModel_PredictNumbers() {
	m, err := model.Load("../schemas/testdata/format1/binary.model")
	if err != nil {
		log.Fatal(err)
	}
	out := make([]model.Prediction, 1) // keep one for each goroutine
	for _, x := range [][]float64{{0.7, 1, 2}, {-0.7, 1, -2}} {
		if err := m.PredictNumbers(out, x); err != nil {
			log.Fatal(err)
		}
		fmt.Println(out[0].Class)
	}
	// Output:
	// yes
	// no
}

func ExampleFollow() {
	ctx := context.Background()
	follower, err := model.Follow(ctx, model.FollowConfig{
		Brokers: []string{"127.0.0.1:9092"},
		Topic:   "demand.models",
		OnError: func(err error) { log.Print(err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer follower.Close()
	if _, err := follower.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	for now := range time.Tick(time.Second) {
		p, err := follower.Model().Predict(map[string]any{"time": now, "station": "north", "temp": 21.5})
		fmt.Println(p.Scores, p.Version, err)
	}
}
