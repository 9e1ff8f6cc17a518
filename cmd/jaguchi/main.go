// Jaguchi loads uploaded files into a Bigtable table that is serving live
// traffic, as fast as the table can take and no faster.
package main

import "github.com/jaguchi/jaguchi/internal/cli"

func main() { cli.Main() }
