// A service whose /cart spends its time on line 11 of cart.ts. It prints its port.
import express from "express";
import { dedupe, fill } from "./cart";

const app = express();
app.use(express.json());
app.get("/cart", (_request, response) => {
  response.json({ count: dedupe(fill(2000)).length });
});
const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
