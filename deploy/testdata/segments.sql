  -- 会員: "scores" over {{ 20 }}
SELECT user_id AS rowkey, score
FROM upload WHERE score > 20
