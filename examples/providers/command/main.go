// Command command is an external provider for machines that cannot be launched,
// such as bare metal. It runs the operator's own commands to query, reboot and
// power off each machine: see machines.yaml.
package main

import (
	"log"
	"os"

	"github.com/tenure-project/tenure/providers/external"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("give the path of machines.yaml as the only entry of args in tenure.yaml")
		os.Exit(2)
	}
	inventory, err := readInventory(os.Args[1])
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	external.Serve(newProvider(inventory))
}
