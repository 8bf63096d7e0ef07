// go-redis's ClusterClient, with its defaults. test_applications.py says what `commands` and `load` do.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	ctx    = context.Background()
	tags   = []string{"{a}", "{b}", "{c}", "{d}"}
	raise  = redis.NewScript("return redis.call('incr', KEYS[1])")
	client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:    []string{"127.0.0.1:" + os.Getenv("BATON_PORT")},
		Password: os.Getenv("BATON_PASSWORD"),
	})
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](wanted string, command interface{ Result() (T, error) }) {
	if fmt.Sprint(must(command.Result())) != wanted {
		panic(fmt.Sprint(command, " is not ", wanted))
	}
}

func useEachType(tag string) {
	expect("OK", client.Set(ctx, tag+"string", 1, time.Hour))
	expect("[1 <nil>]", client.MGet(ctx, tag+"string", tag+"none"))
	expect("1", client.HSet(ctx, tag+"hash", "f", 1))
	expect("map[f:1]", client.HGetAll(ctx, tag+"hash"))
	expect("2", client.RPush(ctx, tag+"list", 1, 2))
	expect("1", client.SAdd(ctx, tag+"set", 1))
	expect("1", client.ZAdd(ctx, tag+"zset", redis.Z{Score: 1, Member: "m"}))
	expect("1-1", client.XAdd(ctx, &redis.XAddArgs{Stream: tag + "stream", ID: "1-1", Values: []string{"f", "1"}}))
	expect("OK", client.XGroupCreate(ctx, tag+"stream", "group", "0"))
}

func useMovableKeys(tag string) {
	expect("1", client.ZUnionStore(ctx, tag+"union", &redis.ZStore{Keys: []string{tag + "zset"}}))
	expect("1", client.SInterCard(ctx, 0, tag+"set"))
	expect("["+tag+"list [1]]", client.Do(ctx, "lmpop", 1, tag+"list", "left"))
	must(client.XReadStreams(ctx, tag+"stream", "0").Result())
	reading := redis.XReadGroupArgs{Group: "group", Consumer: "me", Streams: []string{tag + "stream", ">"}}
	must(client.XReadGroup(ctx, &reading).Result())
}

func pop(tag string, patience time.Duration) *redis.StringSliceCmd {
	time.AfterFunc(20*time.Millisecond, func() { client.RPush(ctx, tag+"queue", "job") })
	return client.BLPop(ctx, patience, tag+"queue")
}

func hear(listener *redis.PubSub, publish func()) {
	defer listener.Close()
	must(listener.Receive(ctx))
	publish()
	if message := must(listener.ReceiveMessage(ctx)); message.Payload != "news" {
		panic(message)
	}
}

func runCommands() {
	for _, tag := range tags {
		useEachType(tag)
		useMovableKeys(tag)
		expect("2", raise.Run(ctx, client, []string{tag + "string"}))
		transaction := client.TxPipeline()
		raised := transaction.Incr(ctx, tag+"string")
		must(transaction.Exec(ctx))
		expect("3", raised)
		expect("["+tag+"queue job]", pop(tag, 30*time.Second))
		hear(client.Subscribe(ctx, "all"), func() { must(client.MasterForKey(ctx, tag)).Publish(ctx, "all", "news") })
		hear(client.SSubscribe(ctx, tag), func() { expect("1", client.SPublish(ctx, tag, "news")) })
	}

	const keyCount = 200
	pipeline := client.Pipeline()
	for number := range keyCount {
		pipeline.Set(ctx, fmt.Sprint("key:", number), number, 0)
	}
	must(pipeline.Exec(ctx))
	found, keys := 0, client.Scan(ctx, 0, "key:*", 0).Iterator()
	for keys.Next(ctx) {
		found++
	}
	if must(found, keys.Err()) != keyCount {
		panic(fmt.Sprint("SCAN found ", found))
	}
	must(0, client.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		return node.FlushAll(ctx).Err()
	}))
}

type seen struct {
	Errors       map[string]int `json:"errors"`
	LongestGapMs int64          `json:"longest_gap_ms"`
	Stuck        int            `json:"stuck"`
}

// go-redis does not subscribe again by itself when a channel's slot has moved.
func keepListening(channel string, messages chan<- *redis.Message) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		listener := client.SSubscribe(ctx, channel)
		for {
			event, err := listener.Receive(ctx)
			if change, is := event.(*redis.Subscription); err != nil || is && change.Kind == "sunsubscribe" {
				break
			} else if message, is := event.(*redis.Message); is {
				messages <- message
			}
		}
		listener.Close()
		client.ReloadState(ctx)
	}
}

// A step gives redis.Nil if nothing came, which is neither a success nor an error.
func loadSteps() map[string]func(tag string) error {
	messages := map[string]chan *redis.Message{}
	for _, tag := range tags {
		messages[tag] = make(chan *redis.Message)
		go keepListening(tag, messages[tag])
	}
	send := func(pipeline redis.Pipeliner, keys ...string) error {
		for _, key := range keys {
			pipeline.Incr(ctx, key)
		}
		_, err := pipeline.Exec(ctx)
		return err
	}
	return map[string]func(string) error{
		"command":  func(tag string) error { return client.Incr(ctx, tag+"command").Err() },
		"pipeline": func(tag string) error { return send(client.Pipeline(), tag+"pipeline", "a", "b") },
		"multi":    func(tag string) error { return send(client.TxPipeline(), tag+"multi", tag+"multi") },
		"script":   func(tag string) error { return raise.Run(ctx, client, []string{tag + "script"}).Err() },
		"pop":      func(tag string) error { return pop(tag, time.Second).Err() },
		"shard channel": func(tag string) error {
			if err := client.SPublish(ctx, tag, "news").Err(); err != nil {
				return err
			}
			select {
			case <-messages[tag]:
				return nil
			case <-time.After(50 * time.Millisecond):
				return redis.Nil
			}
		},
	}
}

func runLoad() {
	var lock sync.Mutex
	var loops sync.WaitGroup
	var isStopping atomic.Bool
	repeat := func(result *seen, step func(string) error, tag string) {
		for succeededAt, isDone := time.Now(), false; !isDone; time.Sleep(20 * time.Millisecond) {
			isLast := isStopping.Load()
			err := step(tag)
			lock.Lock()
			if err == nil {
				result.LongestGapMs = max(result.LongestGapMs, time.Since(succeededAt).Milliseconds())
				succeededAt, isDone = time.Now(), isLast
			} else if err != redis.Nil {
				result.Errors[err.Error()]++
			}
			if isDone {
				result.Stuck--
			}
			lock.Unlock()
		}
	}
	report := map[string]*seen{}
	for kind, step := range loadSteps() {
		result := &seen{Errors: map[string]int{}, Stuck: len(tags)}
		report[kind] = result
		for _, tag := range tags {
			loops.Go(func() { repeat(result, step, tag) })
		}
	}
	fmt.Println("ready")
	must(io.ReadAll(os.Stdin))
	isStopping.Store(true)
	patience, end := context.WithTimeout(ctx, must(time.ParseDuration(os.Args[2]+"s")))
	go func() { loops.Wait(); end() }()
	<-patience.Done()
	lock.Lock()
	fmt.Println(string(must(json.Marshal(report))))
}

func main() {
	map[string]func(){"commands": runCommands, "load": runLoad}[os.Args[1]]()
}
