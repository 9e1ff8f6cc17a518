package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/iterator"
)

const (
	// minRetention is Pub/Sub's default; a message waits for as long as its jobs do.
	minRetention = 7 * 24 * time.Hour
	// deliveryAttempts is Pub/Sub's maximum. Deploys and busy spells use attempts up.
	deliveryAttempts = 100

	neverExpire  = "--expiration-period=never"
	keepLongest  = "--message-retention-duration=31d"
	minimumDelay = "--min-retry-delay=10s"
	maximumDelay = "--max-retry-delay=600s"
)

var pubsubAgent = regexp.MustCompile(`^serviceAccount:service-\d+@gcp-sa-pubsub\.iam\.gserviceaccount\.com$`)

func (d doctor) topicName() string { return "projects/" + d.cfg.Project + "/topics/" + d.cfg.Topic }

func (d doctor) subscriptionName() string {
	return "projects/" + d.cfg.Project + "/subscriptions/" + d.cfg.Subscription
}

func (d doctor) createSubscription(name, topic string) string {
	return d.gcloud("pubsub subscriptions create", name, "--topic="+topic, neverExpire, keepLongest, minimumDelay, maximumDelay)
}

func (d doctor) updateSubscription(flags ...string) string {
	return d.gcloud("pubsub subscriptions update", append([]string{d.cfg.Subscription}, flags...)...)
}

func (d doctor) findTopic(ctx context.Context, r *report) error {
	r.subject = d.cfg.Topic
	client, err := d.clients.PubSub()
	if err == nil {
		_, err = client.TopicAdminClient.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: d.topicName()})
	}
	r.exists("topic", err, d.gcloud("pubsub topics create", d.cfg.Topic))
	return err
}

func (d doctor) topic(ctx context.Context, r *report) {
	r.permissions(d.findTopic(ctx, r),
		grant{"roles/pubsub.publisher", d.gcloud("pubsub topics add-iam-policy-binding", d.cfg.Topic), []string{"pubsub.topics.publish"}},
		d.testPubSub(ctx, d.topicName()))
}

// testPubSub tests permissions on a topic or a subscription, which share one IAM service.
func (d doctor) testPubSub(ctx context.Context, resource string) func([]string) ([]string, error) {
	return func(permissions []string) ([]string, error) {
		client, err := d.clients.PubSub()
		if err != nil {
			return nil, err
		}
		held, err := client.TopicAdminClient.TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: resource, Permissions: permissions})
		return held.GetPermissions(), err
	}
}

func (d doctor) findSubscription(ctx context.Context, r *report) (sub *pubsubpb.Subscription, err error) {
	r.subject = d.cfg.Subscription
	client, err := d.clients.PubSub()
	if err == nil {
		sub, err = client.SubscriptionAdminClient.GetSubscription(ctx, &pubsubpb.GetSubscriptionRequest{Subscription: d.subscriptionName()})
	}
	r.exists("subscription", err, d.createSubscription(d.cfg.Subscription, d.cfg.Topic))
	return sub, err
}

func (d doctor) subscription(ctx context.Context, r *report) {
	sub, err := d.findSubscription(ctx, r)
	r.permissions(err,
		grant{"roles/pubsub.subscriber", d.gcloud("pubsub subscriptions add-iam-policy-binding", d.cfg.Subscription), []string{"pubsub.subscriptions.consume"}},
		d.testPubSub(ctx, d.subscriptionName()))
	if err == nil && d.local() {
		err = errLocal
	}
	if err != nil {
		r.skip(err, "subscription settings", "dead letters")
		return
	}

	// A subscription's topic and filter are fixed when it is created.
	replace := d.createSubscription(d.cfg.Subscription+"-2", d.cfg.Topic)
	r.expect("subscription topic", sub.GetTopic() == d.topicName() && !sub.GetDetached(), StatusFailed,
		fmt.Sprintf("retries are published to %s, which does not feed it (its topic is %s); correct topic, or move to a new subscription", d.cfg.Topic, sub.GetTopic()), replace)
	r.expect("subscription filter", sub.GetFilter() == "", StatusWarning,
		fmt.Sprintf("uploads and retries that do not match %q are dropped; move to a new subscription", sub.GetFilter()), replace)
	r.expect("subscription delivery", sub.GetPushConfig().GetPushEndpoint() == "", StatusFailed,
		"it pushes, and workers pull", d.gcloud("pubsub subscriptions modify-push-config", d.cfg.Subscription, "--push-endpoint="))
	r.expect("subscription expiry", neverExpires(sub), StatusWarning,
		"Pub/Sub deletes it, with its backlog, once it has been idle for long enough", d.updateSubscription(neverExpire))
	retention := sub.GetMessageRetentionDuration().AsDuration()
	r.expect("message retention", retention >= minRetention, StatusWarning,
		fmt.Sprintf("an upload is lost if no worker runs for %s", retention), d.updateSubscription(keepLongest))
	r.expect("retry policy", sub.GetRetryPolicy().GetMinimumBackoff().AsDuration() > 0, StatusWarning,
		"a message that a worker hands back returns at once, in a tight loop", d.updateSubscription(minimumDelay, maximumDelay))
	d.deadLetters(ctx, r, sub.GetDeadLetterPolicy())
}

// neverExpires knows that an absent policy means 31 days, and an empty one never.
func neverExpires(sub *pubsubpb.Subscription) bool {
	return sub.GetExpirationPolicy() != nil && sub.GetExpirationPolicy().GetTtl().AsDuration() == 0
}

func (d doctor) deadLetters(ctx context.Context, r *report, policy *pubsubpb.DeadLetterPolicy) {
	topic := policy.GetDeadLetterTopic()
	if topic == "" {
		r.ok("dead letters", "off: a message is redelivered until its retention ends")
		return
	}
	client, err := d.clients.PubSub()
	if err != nil {
		r.skip(err, "dead letters")
		return
	}
	r.expect("delivery attempts", policy.GetMaxDeliveryAttempts() >= deliveryAttempts, StatusWarning,
		fmt.Sprintf("a message is dead-lettered after %d deliveries, and each deploy or busy spell uses one", policy.GetMaxDeliveryAttempts()),
		d.updateSubscription("--dead-letter-topic="+topic, fmt.Sprint("--max-delivery-attempts=", deliveryAttempts)))
	d.agentGrant(ctx, r, client, "subscriptions", d.subscriptionName(), "roles/pubsub.subscriber")

	r.subject = path.Base(topic)
	_, err = client.TopicAdminClient.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: topic})
	r.exists("dead-letter topic", err, d.gcloud("pubsub topics create", topic))
	d.agentGrant(ctx, r, client, "topics", topic, "roles/pubsub.publisher")

	name, err := client.TopicAdminClient.ListTopicSubscriptions(ctx, &pubsubpb.ListTopicSubscriptionsRequest{Topic: topic}).Next()
	if err != nil && !errors.Is(err, iterator.Done) {
		r.skip(err, "dead-letter subscription", "dead-letter expiry")
		return
	}
	r.expect("dead-letter subscription", err == nil, StatusFailed,
		"the topic has no subscription, so dead letters are lost", d.createSubscription(path.Base(topic), topic))
	if err != nil {
		return
	}
	r.subject = path.Base(name)
	sub, err := client.SubscriptionAdminClient.GetSubscription(ctx, &pubsubpb.GetSubscriptionRequest{Subscription: name})
	if err != nil {
		r.skip(err, "dead-letter expiry")
		return
	}
	r.expect("dead-letter expiry", neverExpires(sub), StatusWarning,
		"nothing reads it, so Pub/Sub will delete it as idle", d.gcloud("pubsub subscriptions update", name, neverExpire))
}

// agentGrant looks for a role that Pub/Sub itself needs to forward dead letters.
func (d doctor) agentGrant(ctx context.Context, r *report, client *pubsub.Client, kind, resource, role string) {
	const check = "dead-letter grant"
	policy, err := client.TopicAdminClient.GetIamPolicy(ctx, &iampb.GetIamPolicyRequest{Resource: resource})
	if err != nil {
		r.skip(err, check)
		return
	}
	granted := slices.ContainsFunc(policy.GetBindings(), func(b *iampb.Binding) bool {
		return b.GetRole() == role && slices.ContainsFunc(b.GetMembers(), pubsubAgent.MatchString)
	})
	number := shell("gcloud", "projects", "describe", d.cfg.Project, "--format=value(projectNumber)")
	r.expect(check, granted, StatusWarning,
		"Pub/Sub's service agent lacks "+role+" here; unless it has it on the project, nothing is dead-lettered",
		d.gcloud("pubsub "+kind+" add-iam-policy-binding", resource, "--role="+role)+
			` --member="serviceAccount:service-$(`+number+`)@gcp-sa-pubsub.iam.gserviceaccount.com"`)
}
