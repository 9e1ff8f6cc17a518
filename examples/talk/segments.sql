-- One cell for each member of the segment: seg:SEGMENT holds the best score.
SELECT user_id AS rowkey, MAX(score) AS score
FROM upload
WHERE score > 20
GROUP BY user_id
