// Command pack makes what a release ships. From the module's root:
//
//	pack [FLAGS] archives    an archive for each platform, the chart, and their checksums
//	pack [FLAGS] image       a container image for the Linux ones
//
// The same commit and release of Go give the same bytes on any machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "the `folder` to write to")
	list := flag.String("platforms", "", "some of "+strings.Join(supported, " ")+" (default: all)")
	push := flag.String("push", "", "the `repository` to push the image to")
	flag.Parse()
	platforms, err := parsePlatforms(*list)
	refuse(err)

	switch strings.Join(flag.Args(), " ") {
	case "archives":
		err = packArchives(*out, platforms)
	case "image":
		if platforms = slices.DeleteFunc(platforms, func(p platform) bool { return p.os != "linux" }); len(platforms) == 0 {
			refuse(fmt.Errorf("PLATFORMS is %q, but an image is for Linux: give linux/amd64, linux/arm64 or both", *list))
		}
		var repository *name.Repository
		repository, err = parseRepository(*push)
		refuse(err)
		err = packImage(*out, platforms, repository)
	default:
		refuse(errors.New("usage: pack [FLAGS] archives|image"))
	}
	if err != nil {
		log.Fatal("error: ", err)
	}
}

// refuse exits on bad input, before minutes are spent on a build.
func refuse(err error) {
	if err != nil {
		log.Print("error: ", err)
		os.Exit(2)
	}
}
