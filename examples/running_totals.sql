-- A streaming GROUP BY: each order updates its product's row. Run it from the top of the checkout.
CREATE TABLE orders (id INT, product STRING, quantity INT, price DECIMAL(8, 2), placed TIMESTAMP(0))
WITH ('connector' = 'filesystem', 'path' = 'examples/data/orders.csv', 'format' = 'csv');

SELECT product, COUNT(*) AS orders, CAST(SUM(quantity * price) AS DECIMAL(10, 2)) AS revenue
FROM orders
GROUP BY product;
