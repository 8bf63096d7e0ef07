// Checks the history that disturb.py wrote: each key must have behaved as one register.
// It exits with 1 if one did not, and with 2 if it could not tell.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/anishathalye/porcupine"
)

type operation struct {
	Key, Written     string
	Seen             *string // nil without an answer
	Called, Returned int64
}

var register = porcupine.Model{
	Init: func() interface{} { return "" },
	Step: func(value, input, _ interface{}) (bool, interface{}) {
		asked := input.(operation)
		fits := asked.Seen == nil || *asked.Seen == value
		if asked.Written == "" {
			return fits, value
		}
		return fits, asked.Written
	},
	DescribeOperation: func(input, _ interface{}) string {
		text, _ := json.Marshal(input)
		return string(text)
	},
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func main() {
	var history []operation
	text, err := os.ReadFile(os.Args[1])
	must(err)
	must(json.Unmarshal(text, &history))
	byKey := map[string][]porcupine.Operation{}
	for _, each := range history {
		byKey[each.Key] = append(byKey[each.Key], porcupine.Operation{Input: each, Call: each.Called, Return: each.Returned})
	}
	for key, operations := range byKey {
		switch outcome, info := porcupine.CheckOperationsVerbose(register, operations, 5*time.Minute); outcome {
		case porcupine.Unknown:
			must(fmt.Errorf("gave up on %s", key))
		case porcupine.Illegal:
			picture := filepath.Join(filepath.Dir(os.Args[1]), key+".html")
			must(porcupine.VisualizePath(register, info, picture))
			fmt.Printf("%s is not linearizable; see %s\n", key, picture)
			os.Exit(1)
		}
	}
	fmt.Printf("%d operations on %d keys are linearizable\n", len(history), len(byKey))
}
