package cloud

import (
	"context"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
)

// writeBufferBytes lets a batch leave in a few system calls, not dozens.
const writeBufferBytes = 512 << 10

// Bigtable returns the data client for an instance and app profile.
func (c *Clients) Bigtable(instance, appProfile string) (*bigtable.Client, error) {
	return once(c, "Bigtable "+instance+"/"+appProfile, func(ctx context.Context) (*bigtable.Client, error) {
		// Each of these would otherwise contact Google by itself.
		settings := bigtable.ClientConfig{
			AppProfile:          appProfile,
			MetricsProvider:     bigtable.NoopMetricsProvider{},
			DisableDirectAccess: true,
			DisableSession:      true,
		}
		return viaGRPC(c.Endpoints.Bigtable, func(opts ...option.ClientOption) (*bigtable.Client, error) {
			return bigtable.NewClientWithConfig(ctx, c.Project, instance, settings, opts...)
		})
	})
}

// BigtableAdmin returns the client for an instance's tables.
func (c *Clients) BigtableAdmin(instance string) (*bigtable.AdminClient, error) {
	return once(c, "Bigtable admin "+instance, func(ctx context.Context) (*bigtable.AdminClient, error) {
		return viaGRPC(c.Endpoints.Bigtable, func(opts ...option.ClientOption) (*bigtable.AdminClient, error) {
			return bigtable.NewAdminClient(ctx, c.Project, instance, opts...)
		})
	})
}

// BigtableInstances returns the client for instances, clusters and app profiles.
func (c *Clients) BigtableInstances() (*bigtable.InstanceAdminClient, error) {
	return once(c, "Bigtable instance admin", func(ctx context.Context) (*bigtable.InstanceAdminClient, error) {
		return viaGRPC(c.Endpoints.Bigtable, func(opts ...option.ClientOption) (*bigtable.InstanceAdminClient, error) {
			return bigtable.NewInstanceAdminClient(ctx, c.Project, opts...)
		})
	})
}

// BigtableConn returns a bare connection for bulk writes. It is apart from the
// data clients', so that lease renewals never queue behind a batch.
func (c *Clients) BigtableConn() (*grpc.ClientConn, error) {
	return once(c, "Bigtable", func(ctx context.Context) (*grpc.ClientConn, error) {
		buffer := grpc.WithWriteBufferSize(writeBufferBytes)
		if c.Endpoints.Bigtable != "" {
			return dialEmulator(c.Endpoints.Bigtable, buffer)
		}
		return gtransport.Dial(ctx,
			option.WithEndpoint("bigtable.googleapis.com:443"),
			option.WithScopes(bigtable.Scope),
			option.WithGRPCDialOption(buffer),
			option.WithGRPCDialOption(grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes))))
	})
}
