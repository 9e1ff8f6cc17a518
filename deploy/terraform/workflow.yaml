# Publishes a Cloud Storage event to the topic of jobs, and ends. The waiting
# happens in Pub/Sub, where it costs nothing and nothing times out.
main:
  params: [event]
  steps:
    - publish:
        try:
          call: googleapis.pubsub.v1.projects.topics.publish
          args:
            topic: ${sys.get_env("JOBS_TOPIC")}
            body:
              messages:
                - data: ${base64.encode(json.encode(event))}
          result: published
        retry:
          predicate: ${always}
          max_retries: 50
          backoff:
            initial_delay: 2
            max_delay: 600
            multiplier: 2
    - finish:
        return: ${published.messageIds[0]}

# Eventarc does not resend an event whose execution failed, and the stock
# predicates give up on a 500, or on the 403 of a grant that is still spreading.
# A repeated message is harmless.
always:
  params: [error]
  steps:
    - decide:
        return: true
