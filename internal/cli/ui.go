package cli

import (
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/web"
)

const dashboardAddress = "127.0.0.1:8471"

func (a *app) uiCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:     "ui",
		Short:   "Serve the dashboard on loopback, with your own Google credentials",
		Example: "  jaguchi ui -c production.yaml",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.stayLocal(cmd.Context()); err != nil {
				return err
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			listener, err := listenForDashboard(listen)
			if err != nil {
				return err
			}
			a.streaming = true
			url := fmt.Sprintf("http://%s/", listener.Addr())
			if err := show(a, map[string]string{"url": url}, func(w io.Writer) { fmt.Fprintln(w, "Dashboard:", url) }); err != nil {
				return err
			}
			return web.Serve(cmd.Context(), listener, operator)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the loopback `ADDR` to serve on (default "+dashboardAddress+", or any free port)")
	return cmd
}

func listenForDashboard(address string) (net.Listener, error) {
	if address != "" {
		return web.Listen(address)
	}
	if listener, err := web.Listen(dashboardAddress); err == nil {
		return listener, nil
	}
	return web.Listen("127.0.0.1:0")
}
